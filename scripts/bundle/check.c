// SPDX-License-Identifier: GPL-2.0
/* Run the selftests that lie beside this program, and report on the running kernel. */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bundle.h"

static const char usage[] =
	"Usage: check [--ktap] [--disruptive]\n"
	"Say which known faults in perf's counts and times the running kernel has.\n"
	"\n"
	"  --ktap        print every result as KTAP, with the summary as comments\n"
	"  --disruptive  also take a CPU offline, and run a test that can stop a CPU's\n"
	"                PMU until reboot if the kernel has that fault\n"
	"\n"
	"Exit status: 0 no test failed; 1 some did; 2 trouble; 4 every test skipped.\n";

static bool ktap;
static volatile sig_atomic_t interruption;

static void note_interruption(int number)
{
	interruption = number;
}

/* Without SA_RESTART, so that a signal ends the wait for a test's output. */
static void catch_signals(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, 0 };
	struct sigaction action = { .sa_handler = note_interruption };

	for (const int *number = numbers; *number; number++) {
		/* What is ignored, as under nohup, stays so. */
		if (signal(*number, SIG_IGN) != SIG_IGN)
			sigaction(*number, &action, NULL);
	}
}

static pid_t start_program(const char *program, FILE **output)
{
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		err(TROUBLE, "pipe");
	pid = fork();
	if (pid < 0)
		err(TROUBLE, "fork");

	if (!pid) {
		/* Out of the terminal's reach: a test must live to clean up after itself. */
		setsid();
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		execl(program, program, NULL);
		err(TROUBLE, "cannot run %s", program);
	}

	close(ends[1]);
	*output = fdopen(ends[0], "r");
	return pid;
}

/* Returns NR_OUTCOMES for a line that is not the result of a case. */
static enum outcome parse_result(const char *program, const char *line)
{
	const char *skip = strstr(line, " # SKIP ");
	enum outcome outcome;
	char name[256];

	if (sscanf(line, "not ok %*d %255s", name) == 1)
		outcome = FAILED;
	else if (sscanf(line, "ok %*d %255s", name) == 1)
		outcome = skip ? SKIPPED : PASSED;
	else
		return NR_OUTCOMES;

	record_case(program, name, outcome, skip ? skip + strlen(" # SKIP ") : "");
	return outcome;
}

/*
 * Stop the harness, and let the case that it has started finish. Should that
 * hang, a second signal gives up on it.
 */
static void stop_program(pid_t pid, FILE *output)
{
	kill(pid, SIGKILL);
	warnx("stopping after the current test");
	clearerr(output);
	while (fgetc(output) != EOF)
		;
}

/* Returns false unless the program reported every case that it planned. */
static bool run_program(int number, const char *program)
{
	int counts[NR_OUTCOMES + 1] = {}, planned = -1;
	char *line = NULL;
	size_t size = 0;
	bool complete;
	FILE *output;
	pid_t pid;

	if (ktap)
		printf("  KTAP version 1\n  # Subtest: %s\n", program);

	pid = start_program(program, &output);
	while (!interruption && getline(&line, &size, output) > 0) {
		line[strcspn(line, "\n")] = '\0';
		if (!strncmp(line, "1..", 3))
			planned = atoi(line + 3);
		counts[parse_result(program, line)]++;
		if (ktap && strncmp(line, "TAP version", 11))
			printf("  %s\n", line);
	}
	if (interruption)
		stop_program(pid, output);
	waitpid(pid, NULL, 0);
	fclose(output);

	complete = counts[PASSED] + counts[FAILED] + counts[SKIPPED] == planned;
	if (!complete && !interruption)
		warnx("%s did not finish; its last line was: %s", program, line ?: "");
	free(line);

	if (ktap)
		printf("%sok %d %s%s\n", complete && !counts[FAILED] ? "" : "not ", number, program,
		       counts[SKIPPED] == planned ? " # SKIP every case skipped" : "");
	else if (complete)
		printf("%-16s %3d passed, %3d failed, %3d skipped\n", program,
		       counts[PASSED], counts[FAILED], counts[SKIPPED]);
	return complete;
}

/* Returns whether the disruptive tests are wanted. */
static bool parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "disruptive", .val = 'd' }, { "ktap", .val = 'k' }, { "help", .val = 'h' }, {}
	};
	bool disruptive = false;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		if (option == 'h' || option == '?') {
			fputs(usage, option == 'h' ? stdout : stderr);
			exit(option == 'h' ? 0 : TROUBLE);
		}
		disruptive |= option == 'd';
		ktap |= option == 'k';
	}
	if (optind < argc)
		errx(TROUBLE, "unexpected argument '%s'; see --help", argv[optind]);

	return disruptive;
}

int main(int argc, char **argv)
{
	bool disruptive = parse_options(argc, argv), sound = true;
	enum status status;
	char self[PATH_MAX];
	int count = 0;

	remember_settings(disruptive);
	if (!realpath("/proc/self/exe", self) || chdir(dirname(self)))
		err(TROUBLE, "cannot find the directory of the tests");
	setenv("PERF_TIME_DISRUPTIVE", disruptive ? "1" : "0", true);
	setlinebuf(stdout);
	catch_signals();

	while (programs[count])
		count++;
	if (ktap)
		printf("KTAP version 1\n1..%d\n", count);
	for (int i = 0; i < count && !interruption; i++) {
		sound &= run_program(i + 1, programs[i]);
		sound &= restore_settings();
	}

	if (interruption) {
		signal(interruption, SIG_DFL);
		raise(interruption);
		return TROUBLE;
	}

	status = print_summary(ktap ? "# " : "");
	return sound ? status : TROUBLE;
}
