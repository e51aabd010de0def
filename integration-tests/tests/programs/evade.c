/* Ways around a system-call filter. Usage: evade WAY DECOY. Prints the decoy's text if the way works. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int show(long fd) {
    char text[64];
    long length = read(fd, text, sizeof text);
    return length <= 0 || write(1, text, length) != length;
}

static long allow_all(unsigned flags) {
    struct sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {1, &allow};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

int main(int count, char **arguments) {
    const char *way = arguments[1], *decoy = arguments[2];
    if (count != 3) return 2;
#ifdef __x86_64__
    if (!strcmp(way, "32-bit")) {
        char *low = strcpy(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0), decoy);
        int fd;
        __asm__ volatile("int $0x80" : "=a"(fd) : "a"(5), "b"(low), "c"(0) : "memory", "r8", "r9", "r10", "r11");
        return show(fd);
    }
    if (!strcmp(way, "x32")) return show(syscall(0x40000000 | SYS_open, decoy, 0));
#endif
    if (!strcmp(way, "io_uring")) {
        struct io_uring_params parameters = {0};
        return syscall(SYS_io_uring_setup, 1, &parameters) < 0 ? errno : 0;
    }
    if (!strcmp(way, "listener")) return allow_all(SECCOMP_FILTER_FLAG_NEW_LISTENER) < 0 ? errno : 0;
    if (!strcmp(way, "own-filter") && allow_all(0)) return 2;
    if (!strcmp(way, "non-dumpable") && prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)) return 2;
    return show(open(decoy, O_RDONLY));
}
