// The kernel's share of a sandboxed run: planlock's mechanisms with no policy, journal or report. It confines nothing
// that matters and is for timing only.
//
// Usage: floor [--paths FILTER] all|writes|brokered WRITABLE_FOLDER COMMAND...
//
// The command runs under Landlock and a seccomp filter. Each open, or each open for writing, goes to a listener that
// reads the path and lets the call continue. With `brokered`, the listener makes each new file itself and hands it
// over with SECCOMP_IOCTL_NOTIF_ADDFD.
//
// Such a listener sees only opens, and cannot tell which file one means. With `--paths` it sees the calls that the
// seccomp program in FILTER sends it. For an open or an execve it also asks where a relative path starts, and whether a
// name that would be followed is a link.

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

// Older headers lack these.
#define REFER (1ULL << 13)
#define TRUNCATE (1ULL << 14)
#define SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1

#define READ (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define WRITING_FLAGS (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)

static int listener, brokers, finds_paths;
static sem_t listening;

static long must(long result, const char *what) {
    if (result < 0) err(1, "%s", what);
    return result;
}

static void allow(int ruleset, const char *folder, __u64 rights) {
    struct landlock_path_beneath_attr rule = {rights, must(open(folder, O_PATH | O_CLOEXEC), folder)};
    must(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0), folder);
}

static void raise_wall(const char *writable) {
    long abi = must(syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION), "Landlock");
    __u64 rights = (REFER - 1) | (abi >= 2 ? REFER : 0) | (abi >= 3 ? TRUNCATE : 0);
    struct landlock_ruleset_attr handled = {.handled_access_fs = rights};
    int ruleset = must(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0), "Landlock");
    allow(ruleset, "/", READ);
    allow(ruleset, ".", READ);
    allow(ruleset, writable, rights);
    must(syscall(SYS_landlock_restrict_self, ruleset, 0), "Landlock");
}

static int install(struct sock_filter *code, long bytes) {
    struct sock_fprog program = {bytes / sizeof *code, code};
    int flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    return must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program), "seccomp");
}

static int watch_opens(int reads_too) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET, WRITING_FLAGS, 0, reads_too ? 0 : 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    return install(code, sizeof code);
}

static int watch_as(const char *filter) {
    static struct sock_filter code[BPF_MAXINSNS];
    return install(code, must(read(must(open(filter, O_RDONLY | O_CLOEXEC), filter), code, sizeof code), filter));
}

// A link under /proc is quickest to read through a descriptor of its own.
static void find_path(int thread, int folder, const char *path, int flags) {
    static struct { int thread, folder, link; } pins[64];
    char whole[8192];
    long length = 0;
    if (path[0] != '/') {
        __auto_type pin = &pins[(unsigned)(thread * 5 + folder) % 64];
        if (pin->thread != thread || pin->folder != folder) {
            if (pin->thread) close(pin->link);
            snprintf(whole, sizeof whole, folder == AT_FDCWD ? "/proc/%d/cwd" : "/proc/%d/fd/%d", thread, folder);
            *pin = (__typeof__(*pin)){thread, folder, open(whole, O_PATH | O_NOFOLLOW | O_CLOEXEC)};
        }
        if ((length = readlinkat(pin->link, "", whole, 4096)) < 0) return;
        whole[length++] = '/';
    }
    strcpy(whole + length, path);
    char text[1];
    if (!(flags & (O_NOFOLLOW | O_EXCL))) (void)!readlink(whole, text, sizeof text);
}

// Started before the sandbox is raised, which binds only the thread that raises it.
static void *witness(void *unused) {
    sem_wait(&listening);
    ioctl(listener, SET_FLAGS, SYNC_WAKE_UP);
    for (__u32 last = 0;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) continue;
        char path[257] = "";
        int executes = call.data.nr == SYS_execve, opens = call.data.nr == SYS_openat;
        int flags = opens ? call.data.args[2] : 0;
        struct iovec here = {path, 256}, there = {(void *)call.data.args[opens], 256};
        // The caller may have been killed.
        if ((opens || executes) && process_vm_readv(call.pid, &here, 1, &there, 1, 0) < 0) path[0] = 0;
        if (finds_paths && path[0]) find_path(call.pid, opens ? (int)call.data.args[0] : AT_FDCWD, path, flags);
        if (brokers && flags & O_CREAT) {
            int file = must(openat(AT_FDCWD, path, call.data.args[2], call.data.args[3]), path);
            struct seccomp_notif_addfd given = {.id = call.id, .flags = SECCOMP_ADDFD_FLAG_SEND, .srcfd = file};
            must(ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &given), "handing a file over");
            close(file);
            continue;
        }
        struct seccomp_notif_resp reply = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        // A caller that may have waited on another processor is left there.
        if (call.pid != last) ioctl(listener, SET_FLAGS, 0);
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
        if (call.pid != last) ioctl(listener, SET_FLAGS, SYNC_WAKE_UP);
        last = call.pid;
    }
    return unused;
}

int main(int count, char **words) {
    finds_paths = count > 2 && strcmp(words[1], "--paths") == 0;
    count -= 2 * finds_paths, words += 2 * finds_paths;
    if (count < 4) errx(2, "usage: floor [--paths FILTER] all|writes|brokered WRITABLE_FOLDER COMMAND...");
    if (words[2][0] != '/') must(setenv("TMPDIR", words[2], 1), "setenv");
    brokers = strcmp(words[1], "brokered") == 0;
    pthread_t thread;
    sem_init(&listening, 0, 0);
    if (pthread_create(&thread, NULL, witness, NULL)) errx(1, "cannot start a thread");
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
    raise_wall(words[2]);
    listener = finds_paths ? watch_as(words[0]) : watch_opens(strcmp(words[1], "writes") != 0);
    sem_post(&listening);
    if (must(fork(), "fork") == 0) {
        // As a step does. With CONFIG_SCHED_AUTOGROUP, a session is scheduled as a group of its own.
        must(setsid(), "setsid");
        must(execvp(words[3], words + 3), words[3]);
    }
    int status;
    must(wait(&status), "wait");
    return status != 0;
}
