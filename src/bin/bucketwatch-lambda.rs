fn main() -> std::process::ExitCode {
    bucketwatch::run_function()
}
