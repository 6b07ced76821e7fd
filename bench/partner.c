// SPDX-License-Identifier: GPL-2.0
#define _GNU_SOURCE

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/verdict.h"

#include "meter.h"
#include "partner.h"

/* The meter locks all memory, so a default stack would be slow to fault in. */
#define THREAD_STACK	(64 << 10)
#define WARM_UP_TRIPS	32

enum request { ECHO, EXEC };

static int requests[2], answers[2];

static void put(int fd, long word)
{
	must(write(fd, &word, sizeof(word)), "write");
}

static void exec_self(void)
{
	char start[24];

	sprintf(start, "%ld", instructions());
	must(execl("/proc/self/exe", "bench", PARTNER_MODE, start, NULL), "exec");
}

static void serve(int from, int to)
{
	long request;

	while (read(from, &request, sizeof(request)) > 0) {
		if (request == EXEC)
			exec_self();
		put(to, 0);
	}
}

static long ask(enum request request)
{
	long answer;

	put(requests[1], request);
	if (read(answers[0], &answer, sizeof(answer)) <= 0)
		fail("the partner has died");
	return answer;
}

void round_trip(void)
{
	ask(ECHO);
}

void warm_up(void)
{
	for (int i = 0; i < WARM_UP_TRIPS; i++)
		round_trip();
}

long partner_exec(void)
{
	return ask(EXEC);
}

int partner_after_exec(const char *start)
{
	long now = instructions();

	put(STDOUT_FILENO, now - atol(start));
	serve(STDIN_FILENO, STDOUT_FILENO);
	return 0;
}

static void make_pipes(void)
{
	must(pipe(requests), "pipe");
	must(pipe(answers), "pipe");
}

int start_partner_process(void)
{
	int pid;

	make_pipes();
	pid = must(fork(), "fork");
	if (!pid) {
		must(dup2(requests[0], STDIN_FILENO), "dup2");
		must(dup2(answers[1], STDOUT_FILENO), "dup2");
		/* The parent's close of an event has to be the last one. */
		closefrom(STDERR_FILENO + 1);
		serve(STDIN_FILENO, STDOUT_FILENO);
		_exit(0);
	}

	close(requests[0]);
	close(answers[1]);
	round_trip();
	return pid;
}

pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, THREAD_STACK);
	if (pthread_create(&thread, &attr, function, argument))
		fail("cannot start a thread");
	return thread;
}

static void *serve_in_thread(void *unused)
{
	serve(requests[0], answers[1]);
	return NULL;
}

void start_partner_thread(void)
{
	make_pipes();
	start_thread(serve_in_thread, NULL);
	round_trip();
}
