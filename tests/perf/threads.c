// SPDX-License-Identifier: GPL-2.0
/* Runs four threads of 10,000,000 instructions, one after the other, and prints their ids. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *work(void *unused)
{
	unsigned int turns = 10000000 / 2;

	asm volatile("1: dec %0; jnz 1b" : "+r" (turns));
	printf("thread %d\n", gettid());
	return NULL;
}

int main(void)
{
	for (int i = 0; i < 4; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
			return 1;
	}
	return 0;
}
