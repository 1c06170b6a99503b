fn main() -> std::process::ExitCode {
    bucketwatch::run_command_line()
}
