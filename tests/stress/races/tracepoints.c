// SPDX-License-Identifier: GPL-2.0
#define _GNU_SOURCE
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/tracepoint.h"
#include "lib/verdict.h"
#include "lib/work.h"
#include "tracepoints.h"
#include "world.h"

/* The takedown comes 20 ms after a close, and then waits for a grace period. */
#define WINDOW_START	(15 * MS)
#define WINDOW_END	(250 * MS)
/* Long enough for the takedown after the window's own closes. */
#define ROUND		(1000 * MS)

static const char *const names[NR_TRACEPOINTS] = {
	"task/task_rename", "syscalls/sys_enter_chdir", "syscalls/sys_exit_chdir",
	"syscalls/sys_enter_prctl",
};

/* Every caller goes through all the callbacks, whichever event it has open. */
static void hit_each_once(void)
{
	must(prctl(PR_SET_NAME, "racer"), "prctl");
	must(chdir("/"), "chdir");
}

static bool counts_once(struct perf_event_attr attr)
{
	int fd = open_event(THIS_TASK, attr);
	__u64 value;

	/* The takedown may find the event in use, too. */
	usleep(pick(4000));
	hit_each_once();
	value = read_event(fd).value;
	close(fd);
	return value == 1;
}

int race_takedown(int i)
{
	struct perf_event_attr attr = tracepoint_event(names[i]);
	/* All racers start a round together, so that the first close times the takedown. */
	__u64 now = wall_time(), start = (now / ROUND + 1) * ROUND;
	int wrong;

	usleep((start - now) / US);
	wrong = !counts_once(attr);

	usleep(WINDOW_START / US);
	for (; wall_time() < start + WINDOW_END; usleep(pick(2000))) {
		hit_each_once();
		if (!pick(8))
			move_to_any_cpu();
		if (!pick(4))
			wrong += !counts_once(attr);
	}

	return wrong;
}
