// Does to a process what Windows does when its console window is closed: close_console PID

#include <stdlib.h>
#include <windows.h>

int main(int argc, char **argv) {
    HANDLE process = argc == 2 ? OpenProcess(PROCESS_ALL_ACCESS, FALSE, atoi(argv[1])) : NULL;
    FARPROC dispatch = GetProcAddress(GetModuleHandleA("kernelbase.dll"), "CtrlRoutine");
    if (!process || !dispatch) return 1;
    HANDLE handlers =
        CreateRemoteThread(process, NULL, 0, (LPTHREAD_START_ROUTINE)dispatch, (void *)CTRL_CLOSE_EVENT, 0, NULL);
    if (!handlers) return 1;
    // The process is ended when its handlers return, or after five seconds.
    WaitForSingleObject(handlers, 5000);
    // An exit of the process's own ends the handlers a moment before the process.
    if (WaitForSingleObject(process, 50) == WAIT_TIMEOUT) TerminateProcess(process, STATUS_CONTROL_C_EXIT);
    return 0;
}
