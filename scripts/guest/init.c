// SPDX-License-Identifier: GPL-2.0
/*
 * The guest's first process: runs one command, reports to the host and reboots.
 *
 * The kernel's log has the first UART to itself. The second carries frames of a
 * kind, a 16-bit length and data, which perftimes/guest/channel.py reads, and
 * the host's replies of one byte. The third is the terminal of an interactive shell.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define CHANNEL		"/dev/ttyS1"
#define TERMINAL	"/dev/ttyS2"
#define SEARCH_PATH	"/usr/local/bin:/kselftest:/kselftest/perf_events:/bin"
#define ADDED_LIBRARIES	"/usr/local/lib"
#define HOST_ROOT	"/root"
#define WINDOW_BYTES	(4 << 20)
#define MIN_PAGE_BYTES	4096
/* The host's reply to a window. Any other byte is a signal for the command. */
#define TAKEN		0

enum frame_kind { STDOUT = 1, STDERR, ARCHIVE, STATUS, COPYING, WINDOW };

/* A piece of the archive of /out, which the host reads straight from these pages. */
struct window {
	uint64_t offset;
	uint32_t length;
	uint32_t page_size;
	uint32_t pages[WINDOW_BYTES / MIN_PAGE_BYTES];
};

static FILE *channel;
static int child_signals;
static int pagemap;
static struct window window;
static char *window_data;
/* Where the command starts under HOST_ROOT, if it is to run there. */
static const char *directory_in_root;

/* When init exits the kernel panics, which the host reports along with this line. */
static int must(int result, const char *what)
{
	if (result < 0) {
		dprintf(open("/dev/kmsg", O_WRONLY), "init: %s: %m\n", what);
		exit(1);
	}
	return result;
}

static void mount_at(const char *type, const char *path)
{
	mkdir(path, 0755);
	must(mount(type, path, type, 0, NULL), path);
}

/* perftimes/guest/root.py has put our own files in /layer, which also takes what is written. */
static void mount_host_root(void)
{
	static const char * const shared[] = { "/dev", "/out", "/proc", "/sys" };
	char path[32];

	mkdir("/host", 0755);
	mkdir("/work", 0755);
	mkdir(HOST_ROOT, 0755);
	must(mount("root", "/host", "9p", MS_RDONLY,
		   "trans=virtio,cache=loose,noxattr,msize=512000"),
	     "--root needs 9p over virtio in the kernel");
	must(mount("overlay", HOST_ROOT, "overlay", 0,
		   "lowerdir=/host,upperdir=/layer,workdir=/work"),
	     "--root needs overlayfs in the kernel");
	for (size_t i = 0; i < sizeof(shared) / sizeof(*shared); i++) {
		snprintf(path, sizeof(path), HOST_ROOT "%s", shared[i]);
		mkdir(path, 0755);
		must(mount(shared[i], path, NULL, MS_BIND | MS_REC, NULL), path);
	}
}

/*
 * Nothing in the guest is random. Left to look for entropy, the kernel would
 * charge a billion instructions to the first program that calls getrandom().
 */
static void declare_entropy(void)
{
	int fd = must(open("/dev/random", O_WRONLY), "/dev/random");
	int bits = 256;

	must(ioctl(fd, RNDADDTOENTCNT, &bits), "entropy");
	close(fd);
}

static void open_channel(void)
{
	int fd = must(open(CHANNEL, O_RDWR | O_NOCTTY | O_CLOEXEC), CHANNEL);
	struct termios mode;

	tcgetattr(fd, &mode);
	cfmakeraw(&mode);
	cfsetspeed(&mode, B115200);
	must(tcsetattr(fd, TCSANOW, &mode), CHANNEL);
	channel = fdopen(fd, "w");
}

static void send_frame(enum frame_kind kind, const void *data, uint16_t length)
{
	fputc(kind, channel);
	fwrite(&length, sizeof(length), 1, channel);
	fwrite(data, 1, length, channel);
	must(fflush(channel), CHANNEL);
}

static uint8_t read_reply(void)
{
	uint8_t reply;

	must(read(fileno(channel), &reply, sizeof(reply)), CHANNEL);
	return reply;
}

/* On a kernel without /proc/self/pagemap, the archive goes through the UART. */
static void open_window(void)
{
	window.page_size = getpagesize();
	pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	if (pagemap >= 0)
		window_data = aligned_alloc(window.page_size, WINDOW_BYTES);
}

/* Looks up the window's physical pages, and says whether they are where they were. */
static bool locate_window(size_t nr_pages)
{
	uint64_t entries[WINDOW_BYTES / MIN_PAGE_BYTES];
	off_t first = (uintptr_t)window_data / window.page_size;
	bool same = true;

	must(pread(pagemap, entries, nr_pages * sizeof(*entries), first * sizeof(*entries)),
	     "pagemap");
	for (size_t i = 0; i < nr_pages; i++) {
		/* An entry's low bits are the page's number. */
		same &= window.pages[i] == (uint32_t)entries[i];
		window.pages[i] = entries[i];
	}
	return same;
}

static void send_window(void)
{
	size_t nr_pages = (window.length + window.page_size - 1) / window.page_size;

	/* Compaction may move a page while the host is reading it. */
	locate_window(nr_pages);
	do {
		send_frame(WINDOW, &window,
			   offsetof(struct window, pages) + nr_pages * sizeof(*window.pages));
		while (read_reply() != TAKEN)
			continue;
	} while (!locate_window(nr_pages));
	window.offset += window.length;
	window.length = 0;
}

static ssize_t read_into_window(int fd)
{
	ssize_t length = read(fd, window_data + window.length, WINDOW_BYTES - window.length);

	if (length > 0)
		window.length += length;
	if (length <= 0 || window.length == WINDOW_BYTES)
		send_window();
	return length;
}

/* The host ends each string with a NUL. */
static char **read_strings(const char *path)
{
	FILE *file = fdopen(must(open(path, O_RDONLY), path), "r");
	char **strings = NULL;

	for (size_t count = 0; ; count++) {
		size_t size = 0;

		strings = reallocarray(strings, count + 1, sizeof(*strings));
		strings[count] = NULL;
		if (getdelim(&strings[count], &size, '\0', file) < 0) {
			strings[count] = NULL;
			fclose(file);
			return strings;
		}
	}
}

static pid_t spawn(char *const argv[], int in, int out, int err)
{
	pid_t pid = must(fork(), "fork");
	sigset_t none;
	int status;

	if (pid)
		return pid;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	if (isatty(in))
		ioctl(in, TIOCSCTTY, 0);
	dup2(in, STDIN_FILENO);
	dup2(out, STDOUT_FILENO);
	dup2(err, STDERR_FILENO);
	if (directory_in_root && (chroot(HOST_ROOT) || chdir(directory_in_root))) {
		fprintf(stderr, "cannot enter '%s' in the guest: %m\n", directory_in_root);
		_exit(126);
	}
	execvp(argv[0], argv);
	status = errno == ENOENT ? 127 : 126;
	fprintf(stderr, "cannot run '%s' in the guest: %m\n", argv[0]);
	_exit(status);
}

/* Once @pid has ended, sets @status and kills what it left, so that the pipes close. */
static void reap(pid_t pid, int *status)
{
	struct signalfd_siginfo info;
	pid_t ended;
	int how;

	must(read(child_signals, &info, sizeof(info)), "signalfd");
	while ((ended = waitpid(-1, &how, WNOHANG)) > 0) {
		if (ended != pid)
			continue;
		*status = WIFEXITED(how) ? WEXITSTATUS(how) : 128 + WTERMSIG(how);
		kill(-1, SIGKILL);
	}
}

static void forward(struct pollfd *pipe, enum frame_kind kind)
{
	char data[4096];
	ssize_t length;

	if (!pipe->revents)
		return;
	if (kind == ARCHIVE && window_data) {
		length = read_into_window(pipe->fd);
	} else {
		length = read(pipe->fd, data, sizeof(data));
		if (length > 0)
			send_frame(kind, data, length);
	}
	/* Where a pipe gives end of file, a pseudoterminal gives an error. */
	if (length <= 0) {
		close(pipe->fd);
		pipe->fd = -1;
	}
}

/* Programs tell a terminal from a pipe: perf record writes its data to the latter. */
static void open_output(int ends[2], enum frame_kind kind)
{
	struct termios mode;

	if (kind != STDOUT || access("/job/output-is-terminal", F_OK)) {
		must(pipe2(ends, O_CLOEXEC), "pipe");
		return;
	}
	ends[0] = must(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), "pseudoterminal");
	unlockpt(ends[0]);
	ends[1] = must(open(ptsname(ends[0]), O_RDWR | O_NOCTTY | O_CLOEXEC), "pseudoterminal");
	tcgetattr(ends[1], &mode);
	cfmakeraw(&mode);
	tcsetattr(ends[1], TCSANOW, &mode);
	setenv("PAGER", "cat", 1);
}

/* Runs a command with its standard output sent as @kind, and returns its status. */
static int run(char *const argv[], enum frame_kind kind)
{
	int in = must(open("/job/input", O_RDONLY | O_CLOEXEC), "input");
	int out[2], err[2], status = -1;
	struct pollfd watched[4];
	pid_t pid;

	open_output(out, kind);
	open_output(err, STDERR);
	pid = spawn(argv, in, out[1], err[1]);
	close(in);
	close(out[1]);
	close(err[1]);

	watched[0] = (struct pollfd){ .fd = out[0], .events = POLLIN };
	watched[1] = (struct pollfd){ .fd = err[0], .events = POLLIN };
	watched[2] = (struct pollfd){ .fd = child_signals, .events = POLLIN };
	watched[3] = (struct pollfd){ .fd = fileno(channel), .events = POLLIN };
	while (status < 0 || watched[0].fd >= 0 || watched[1].fd >= 0) {
		must(poll(watched, kind == ARCHIVE ? 3 : 4, -1), "poll");
		if (watched[3].revents)
			kill(-1, read_reply());
		forward(&watched[0], kind);
		forward(&watched[1], STDERR);
		if (watched[2].revents)
			reap(pid, &status);
	}
	return status;
}

static int run_shell(void)
{
	int terminal = must(open(TERMINAL, O_RDWR | O_NOCTTY | O_CLOEXEC), TERMINAL);
	pid_t pid = spawn((char *[]){ "sh", NULL }, terminal, terminal, terminal);
	int status = -1;

	while (status < 0)
		reap(pid, &status);
	return status;
}

static void run_busybox(char *const argv[], enum frame_kind kind)
{
	errno = ECANCELED;
	must(-run(argv, kind), argv[1]);
}

int main(void)
{
	sigset_t signals;
	uint8_t status;
	char **command;

	mount_at("devtmpfs", "/dev");
	mount_at("devpts", "/dev/pts");
	mount_at("proc", "/proc");
	mount_at("sysfs", "/sys");
	mount_at("cgroup2", "/sys/fs/cgroup");
	/* A kernel given by path may lack them. */
	mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL);
	mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, NULL);
	mount("bpf", "/sys/fs/bpf", "bpf", 0, NULL);
	symlink("/proc/self/fd", "/dev/fd");
	symlink("/proc/self/fd/0", "/dev/stdin");
	symlink("/proc/self/fd/1", "/dev/stdout");
	symlink("/proc/self/fd/2", "/dev/stderr");
	umask(0);
	mkdir("/tmp", 01777);
	mkdir("/out", 01777);
	mkdir("/dev/shm", 01777);
	umask(022);
	must(chdir("/tmp"), "/tmp");
	clearenv();
	setenv("PATH", SEARCH_PATH, 1);
	setenv("HOME", "/tmp", 1);
	if (!access(ADDED_LIBRARIES, F_OK))
		setenv("LD_LIBRARY_PATH", ADDED_LIBRARIES, 1);
	for (char **variable = read_strings("/job/environment"); *variable; variable++)
		putenv(*variable);

	declare_entropy();
	open_channel();
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	child_signals = must(signalfd(-1, &signals, SFD_CLOEXEC), "signalfd");
	run_busybox((char *[]){ "/bin/busybox", "--install", "-s", "/bin", NULL }, STDOUT);

	if (!access("/job/directory-in-root", F_OK)) {
		mount_host_root();
		directory_in_root = *read_strings("/job/directory-in-root");
	}
	command = read_strings("/job/command");
	status = command[0] ? run(command, STDOUT) : run_shell();
	directory_in_root = NULL;
	if (!access("/job/send-out", F_OK)) {
		send_frame(COPYING, "", 0);
		open_window();
		run_busybox((char *[]){ "/bin/busybox", "tar", "-cC", "/out", ".", NULL }, ARCHIVE);
	}
	send_frame(STATUS, &status, sizeof(status));
	tcdrain(fileno(channel));
	return reboot(RB_AUTOBOOT);
}
