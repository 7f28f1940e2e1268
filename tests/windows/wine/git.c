/* A git.exe for Wine: has git_relay.py run Linux's git, and gives back what that printed.
 *
 * A block is a 32-bit size and that many bytes. We send blocks of UTF-16 (the folder, the environment, each argument
 * after their count) and then stdin. We get a block for stdout, one for stderr, and the exit code.
 */
#include <winsock2.h>
#include <windows.h>
#include <wchar.h>

#define PORT 9418

static SOCKET relay;

static void send_block(const wchar_t *text, size_t length) {
    int size = (int)(length * sizeof *text);
    send(relay, (const char *)&size, sizeof size, 0);
    send(relay, (const char *)text, size, 0);
}

static void receive(void *into, int size) {
    for (int done = 0, got; done < size; done += got)
        if ((got = recv(relay, (char *)into + done, size - done, 0)) <= 0) ExitProcess(128);
}

static void print_block(DWORD stream) {
    int size;
    DWORD written;
    receive(&size, sizeof size);
    char *data = malloc(size + 1);
    receive(data, size);
    if (size) WriteFile(GetStdHandle(stream), data, size, &written, NULL);
}

static DWORD WINAPI send_stdin(void *unused) {
    static char chunk[65536];
    DWORD size;
    while (ReadFile(GetStdHandle(STD_INPUT_HANDLE), chunk, sizeof chunk, &size, NULL) && size)
        send(relay, chunk, size, 0);
    return shutdown(relay, SD_SEND);
}

int wmain(int count, wchar_t **arguments) {
    WSADATA sockets;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    WSAStartup(MAKEWORD(2, 2), &sockets);
    relay = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(relay, (struct sockaddr *)&address, sizeof address)) return 128;

    static wchar_t folder[32768];
    send_block(folder, GetCurrentDirectoryW(32768, folder));
    wchar_t *environment = GetEnvironmentStringsW(), *end = environment;
    while (*end) end += wcslen(end) + 1;
    send_block(environment, end - environment);
    send(relay, (const char *)&count, sizeof count, 0);
    for (int index = 0; index < count; index++) send_block(arguments[index], wcslen(arguments[index]));
    CreateThread(NULL, 0, send_stdin, NULL, 0, NULL);

    int code;
    print_block(STD_OUTPUT_HANDLE);
    print_block(STD_ERROR_HANDLE);
    receive(&code, sizeof code);
    ExitProcess(code);
}
