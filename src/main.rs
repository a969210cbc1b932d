fn main() -> std::process::ExitCode {
    prpll::run()
}
