//! One worker's share of the keys, and where to cut it for another.

use super::ruler::{Distance, Ruler};
use crate::tools::objects::{Cursor, Entry, listing::Succession};

const MAX_KEY_LENGTH: usize = 1024;
/// How many keys of a page the ruler is learnt from.
const SAMPLES: usize = 25;
/// A range of less than three pages is not cut, since each cut may waste most of a page.
const MIN_PAGES_TO_CUT: Distance = 1.6;
/// A range of up to sixteen times what is known to be filled is taken to be filled, and cut in half.
const TRUSTED: Distance = 4.0;

/// The keys under `prefix` that are greater than `after`, up to and including `last`.
pub struct Range {
    pub prefix: String,
    after: Option<String>,
    last: Option<String>,
    pub cursor: Option<Cursor>,
    pub succession: Succession,
    /// The key that had been reached in the range from which this one was cut.
    origin: Option<String>,
    density: Option<Density>,
    cut: Option<Cut>,
}

/// What the latest page showed.
struct Density {
    ruler: Ruler,
    page: Distance,
}

struct Cut {
    key: String,
    /// From the cursor.
    distance: Distance,
}

impl Range {
    pub fn whole(prefix: &str) -> Self {
        Self {
            prefix: prefix.to_owned(),
            after: None,
            last: None,
            cursor: None,
            succession: Succession::default(),
            origin: None,
            density: None,
            cut: None,
        }
    }

    pub fn holds(&self, key: &str) -> bool {
        !self.ends_before(key) && self.after.as_deref().is_none_or(|after| after < key)
    }

    pub fn ends_before(&self, key: &str) -> bool {
        self.last.as_deref().is_some_and(|last| last < key)
    }

    pub fn advance(&mut self, page: &[Entry], cursor: Cursor) {
        let samples: Vec<&str> = page
            .iter()
            .step_by(page.len().div_ceil(SAMPLES).max(1))
            .map(|entry| self.suffix(&entry.key))
            .chain([self.suffix(&cursor.key)])
            .collect();
        let ruler = Ruler::around(self.suffix(&cursor.key), &samples);
        let mut gaps: Vec<Distance> = samples
            .iter()
            .zip(samples.iter().skip(1))
            .filter_map(|(from, to)| ruler.distance(from, Some(to)))
            .collect();
        gaps.sort_by(f64::total_cmp);
        // The median is not misled by the one jump from a folder to the next.
        let page = match gaps.get(gaps.len() / 2) {
            Some(median) => median + (gaps.len() as f64).log2(),
            None => ruler.finest(),
        };
        self.density = Some(Density { ruler, page });
        self.cursor = Some(cursor);
        self.cut = self.find_cut();
    }

    /// How much of the key space would be left to this range by its next cut, if one is worthwhile.
    pub fn next_cut(&self) -> Option<Distance> {
        self.cut.as_ref().map(|cut| cut.distance)
    }

    /// Gives up the upper part. The cut falls between two keys and beyond the cursor, so no key is parted, and it is
    /// safe while a call is under way: what that call brings from beyond the cut is dropped.
    pub fn cut(&mut self) -> Option<Self> {
        let Cut { key, .. } = self.cut.take()?;
        let upper = Self {
            after: Some(key.clone()),
            last: self.last.replace(key.clone()),
            cursor: Some(Cursor {
                key,
                version_id: None,
            }),
            origin: self.cursor.as_ref().map(|cursor| cursor.key.clone()),
            ..Self::whole(&self.prefix)
        };
        self.cut = self.find_cut();
        Some(upper)
    }

    fn find_cut(&self) -> Option<Cut> {
        let Density { ruler, page } = self.density.as_ref()?;
        let from = self.suffix(&self.cursor.as_ref()?.key);
        let left = ruler.distance(from, self.last.as_deref().map(|last| self.suffix(last)))?;
        if left < page + MIN_PAGES_TO_CUT {
            return None;
        }
        // Keys are known to spread over two pages, or as far as from the origin to here.
        let mut filled = page + 1.0;
        if let Some(origin) = &self.origin
            && let Some(jump) = ruler.distance(self.suffix(origin), Some(from))
            && jump < left
        {
            filled = filled.max(jump);
        }
        // Behind a long prefix nearly all of the key space is empty, and halving it would take hundreds of calls to
        // get down to the keys. Halving the logarithm takes a handful.
        let half = left - 1.0;
        let distance = half.min((half + filled + TRUSTED - 1.0) / 2.0);
        let key = format!("{}{}", self.prefix, ruler.advance(from, distance)?);
        self.can_cut_at(&key).then_some(Cut { key, distance })
    }

    /// All else here is a guess. This alone keeps ranges from overlapping, whatever the ruler says.
    fn can_cut_at(&self, key: &str) -> bool {
        let is_ahead = self.cursor.as_ref().is_some_and(|at| at.key.as_str() < key);
        let leaves_a_part = self.last.as_deref() != Some(key);
        is_ahead && leaves_a_part && self.holds(key) && key.len() <= MAX_KEY_LENGTH
    }

    fn suffix<'a>(&self, key: &'a str) -> &'a str {
        key.strip_prefix(&self.prefix).unwrap_or(key)
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    /// How many keys a counter of twelve digits has.
    const SPACE: f64 = 1e12;

    fn key(number: u64) -> String {
        format!("p/{number:012}")
    }

    fn up_to(last: u64) -> Range {
        Range {
            last: Some(key(last)),
            ..Range::whole("p/")
        }
    }

    fn read(mut range: Range, numbers: impl IntoIterator<Item = u64>) -> Range {
        let entry = |number| Entry {
            key: key(number),
            version_id: None,
            is_delete_marker: false,
            is_latest: true,
            written: Timestamp::UNIX_EPOCH,
            size: 0,
            storage_class: String::new(),
        };
        let page: Vec<Entry> = numbers.into_iter().map(entry).collect();
        let cursor = Cursor {
            key: page.last().unwrap().key.clone(),
            version_id: None,
        };
        range.advance(&page, cursor);
        range
    }

    fn in_keys(distance: Distance) -> f64 {
        (distance.exp2() * SPACE).round()
    }

    fn keys_kept(range: &Range) -> Option<f64> {
        range.next_cut().map(in_keys)
    }

    #[test]
    fn a_page_is_as_long_as_its_usual_gap_says_and_at_least_one_key() {
        let page = |numbers: &[u64]| {
            let range = read(up_to(9999), numbers.iter().copied());
            in_keys(range.density.unwrap().page)
        };
        assert_eq!(page(&[0, 1, 3, 6, 10, 5000]), 5.0 * 3.0);
        assert_eq!(page(&[7, 7, 7]), 1.0);
    }

    #[test]
    fn a_range_is_halved_if_it_has_over_three_pages_left() {
        assert_eq!(keys_kept(&read(up_to(99 + 302), 0..100)), None);
        let mut lower = read(up_to(99 + 304), 0..100);
        assert_eq!(keys_kept(&lower), Some(152.0));

        let upper = lower.cut().unwrap();
        let holders = |key: &str| [&lower, &upper].map(|range| range.holds(key));
        assert_eq!(upper.cursor.as_ref().unwrap().key, "p/00000000024");
        assert_eq!(holders("p/00000000024"), [true, false]);
        assert_eq!(holders(&key(240)), [false, true]);
        assert_eq!(holders(&key(403)), [false, true]);
        assert_eq!(holders(&key(404)), [false, false]);
        assert_eq!(upper.prefix, "p/");
        assert!(lower.cut().is_none());
    }

    #[test]
    fn a_range_that_may_be_empty_is_cut_at_the_geometric_mean_of_its_half_and_what_is_trusted() {
        let mean = |left: f64, filled: f64| Some((left / 2.0 * filled * 8.0).sqrt().round());
        let mut first = read(up_to(99 + 1_000_000), 0..100);
        assert_eq!(keys_kept(&first), mean(1e6, 200.0));

        // Keys beyond a cut show that they spread at least that far.
        let second = read(first.cut().unwrap(), 30_000..30_100);
        assert_eq!(keys_kept(&second), mean(970_000.0, 30_000.0));

        // A jump as long as all that is left says nothing of what is left.
        let mut first = read(up_to(99 + 1_000_000), 0..100);
        let far = read(first.cut().unwrap(), 500_000..500_100);
        assert_eq!(keys_kept(&far), mean(500_000.0, 200.0));
    }

    #[test]
    fn a_cut_falls_beyond_the_cursor_and_inside_the_range_on_a_key_that_s3_takes() {
        let mut range = read(up_to(500), 0..100);
        let allowed = [98, 99, 100, 499, 500, 501].map(|number| range.can_cut_at(&key(number)));
        assert_eq!(allowed, [false, false, true, true, false, false]);
        let of_length = |length| range.can_cut_at(&format!("{:x<length$}", key(100)));
        assert_eq!([1024, 1025].map(of_length), [true, false]);
        range.after = Some(key(200));
        assert!(!range.can_cut_at(&key(200)));
    }
}
