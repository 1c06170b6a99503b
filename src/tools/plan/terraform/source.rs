//! What only a module's `.tf` files show: where each block is written, and which `dynamic` blocks it has.
//!
//! HCL puts the opening of each block on a line of its own, so the files are searched by line and not parsed.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    rc::Rc,
};

use crate::{files, tools::plan::Origin};

/// A `resource` or `module` block.
#[derive(Clone)]
pub struct SourceBlock {
    pub file: Rc<Path>,
    pub line: usize,
    /// The names of the `dynamic` blocks within it.
    pub dynamic: BTreeSet<String>,
}

/// By the words that open them, such as `resource`, `aws_s3_bucket` and `this`.
type Blocks = BTreeMap<Vec<String>, SourceBlock>;

/// Reads each module's folder once.
#[derive(Default)]
pub struct SourceFiles {
    root: Option<PathBuf>,
    modules: RefCell<BTreeMap<String, Blocks>>,
}

impl SourceFiles {
    /// `root` is the folder of the root module. Without one, nothing is found.
    pub fn under(root: Option<&Path>) -> Self {
        Self {
            root: root.map(Path::to_owned),
            modules: RefCell::default(),
        }
    }

    pub fn block(&self, origin: &Origin) -> Option<SourceBlock> {
        let (Some(root), Origin::Block(block)) = (&self.root, origin) else {
            return None;
        };
        let (module, opening) = &**block;
        let mut modules = self.modules.borrow_mut();
        let blocks = modules
            .entry(module.clone())
            .or_insert_with(|| blocks_in(&root.join(module)));
        blocks.get(opening).cloned()
    }
}

fn blocks_in(folder: &Path) -> Blocks {
    // The folder of a bare file name is the empty path, which cannot be listed.
    let entries = fs::read_dir(Path::new(".").join(folder));
    let paths = entries.into_iter().flatten().flatten().map(|it| it.path());
    let is_source = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default();
        (extension == "tf" || extension == "tofu") && path.is_file()
    };
    let mut blocks = Blocks::new();
    for path in paths.filter(is_source).collect::<BTreeSet<_>>() {
        let text = files::read_text(&path, files::MAX_SETTINGS_BYTES).unwrap_or_default();
        add_blocks(&mut blocks, &Rc::from(path), &text);
    }
    blocks
}

fn add_blocks(blocks: &mut Blocks, file: &Rc<Path>, text: &str) {
    let mut current = None;
    for (line, text) in (1..).zip(text.lines()) {
        let Some((opening, _)) = text.split_once('{') else {
            continue;
        };
        let words = opening.replace('"', " ");
        let words: Vec<String> = words.split_whitespace().map(str::to_owned).collect();
        match words.as_slice() {
            [kind, ..] if kind == "resource" || kind == "module" => {
                current = Some(blocks.entry(words).or_insert_with(|| SourceBlock {
                    file: file.clone(),
                    line,
                    dynamic: BTreeSet::new(),
                }));
            }
            [kind, name] if kind == "dynamic" => {
                if let Some(block) = &mut current {
                    block.dynamic.insert(name.clone());
                }
            }
            _ => {}
        }
    }
}
