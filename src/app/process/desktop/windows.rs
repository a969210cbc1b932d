//! The calls to Windows: for requests to stop, for sleep, and for the console's window.

use std::io::{self, IsTerminal};
use std::ptr::{null, null_mut};
use std::thread;

use process_wrap::std::{CommandWrap, JobObject};
use windows_sys::Win32::Foundation::{FALSE, HWND, LPARAM, LRESULT, TRUE, WPARAM};
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, GetConsoleProcessList, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Power::{ES_CONTINUOUS, ES_SYSTEM_REQUIRED, SetThreadExecutionState};
use windows_sys::Win32::System::Shutdown::{ShutdownBlockReasonCreate, ShutdownBlockReasonDestroy};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    CreateWindowExW, DefWindowProcW, DispatchMessageW, GetMessageW, MSG, RegisterClassW, WM_CLOSE, WM_ENDSESSION,
    WM_QUERYENDSESSION, WNDCLASSW,
};
use windows_sys::core::BOOL;
use windows_sys::w;

use super::{LISTENER, StopRequest};

/// Windows has no signals that a driver could take away.
pub fn take_over_signals() {}

/// Passes Ctrl-C, Ctrl-Break, the closing of the console, a log-off and a shutdown to `listener`.
///
/// The C library's signals would not do: they let Windows end the process before it has saved.
pub fn catch_stop_requests(listener: fn(StopRequest)) -> io::Result<()> {
    LISTENER.get_or_init(|| listener);
    thread::spawn(serve_hidden_window);
    // SAFETY: the handler has the signature that Windows expects, and lives as long as the process.
    let is_set = unsafe { SetConsoleCtrlHandler(Some(on_console_event), TRUE) } != FALSE;
    if is_set { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Ends the process without the drivers' clean-up. `ExitProcess` would run it, and can deadlock there.
pub fn exit_at_once(code: i32) -> ! {
    // SAFETY: the handle stands for this process, and needs no closing.
    unsafe { TerminateProcess(GetCurrentProcess(), code as u32) };
    std::process::abort()
}

/// Puts a program into a job of its own, so that killing it also kills what it has started.
pub fn with_its_children(command: &mut CommandWrap) -> &mut CommandWrap {
    command.wrap(JobObject)
}

/// Keeps the computer from going to sleep by itself during `work`. The display may still turn off.
pub fn staying_awake<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the call takes only flags. They hold for this thread, until the next call or the thread's end.
    let set = |flags| unsafe { SetThreadExecutionState(flags) };
    set(ES_CONTINUOUS | ES_SYSTEM_REQUIRED);
    let result = work();
    set(ES_CONTINUOUS);
    result
}

/// Waits for Enter if the program was started by a double click, since the console would close with its last messages.
pub fn keep_window_open() {
    let mut processes = [0; 2];
    // SAFETY: the buffer has the length that is given.
    let is_alone = unsafe { GetConsoleProcessList(processes.as_mut_ptr(), 2) } == 1;
    if is_alone && io::stdin().is_terminal() && io::stdout().is_terminal() {
        println!("Press Enter to close this window.");
        let _ = io::stdin().read_line(&mut String::new());
    }
}

fn request_stop(request: StopRequest) {
    if let Some(listener) = LISTENER.get() {
        listener(request);
    }
}

/// Asks for a stop and never returns, because Windows ends the process as soon as the handler of a log-off does.
fn stop_and_wait() -> ! {
    request_stop(StopRequest::Terminate);
    loop {
        thread::park();
    }
}

extern "system" fn on_console_event(event: u32) -> BOOL {
    if !matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        stop_and_wait();
    }
    request_stop(if event == CTRL_C_EVENT { StopRequest::Interrupt } else { StopRequest::Terminate });
    TRUE
}

/// Runs a window that nobody sees. Once a graphics driver has loaded user32.dll, only a window is told of a log-off.
fn serve_hidden_window() {
    let name = w!("prpll");
    let class = WNDCLASSW { lpfnWndProc: Some(on_message), lpszClassName: name, ..WNDCLASSW::default() };
    let mut message = MSG::default();
    // SAFETY: the name is static, the other pointers are to live locals, and null is allowed where it is given.
    unsafe {
        RegisterClassW(&raw const class);
        if CreateWindowExW(0, name, name, 0, 0, 0, 0, 0, null_mut(), null_mut(), null_mut(), null()).is_null() {
            return log::debug!("there is no window, so a log-off may end the process before it has saved");
        }
        while GetMessageW(&raw mut message, null_mut(), 0, 0) > 0 {
            DispatchMessageW(&raw const message);
        }
    }
}

unsafe extern "system" fn on_message(window: HWND, message: u32, first: WPARAM, second: LPARAM) -> LRESULT {
    // SAFETY: Windows calls this with a live window of this thread, and with the arguments of the message.
    unsafe {
        match message {
            WM_QUERYENDSESSION => {
                // Without a reason to show, Windows gives a hidden window only five seconds.
                ShutdownBlockReasonCreate(window, w!("Saving the test"));
                TRUE as LRESULT
            }
            // Another program has called the shutdown off.
            WM_ENDSESSION if first == 0 => {
                ShutdownBlockReasonDestroy(window);
                0
            }
            // `taskkill` sends the second.
            WM_ENDSESSION | WM_CLOSE => stop_and_wait(),
            _ => DefWindowProcW(window, message, first, second),
        }
    }
}
