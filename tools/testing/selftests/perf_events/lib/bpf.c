// SPDX-License-Identifier: GPL-2.0
#define _GNU_SOURCE

#include <errno.h>
#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf.h"
#include "verdict.h"
#include "work.h"

static int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	int ret = syscall(SYS_bpf, command, attr, sizeof(*attr));

	if (ret < 0 && (errno == ENOSYS || errno == EPERM))
		skip("cannot use bpf(): %s", strerror(errno));

	if (ret < 0)
		fail("bpf(%d): %s", command, strerror(errno));
	return ret;
}

static int create_map(enum bpf_map_type type, size_t value_size)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = type;
	attr.key_size = sizeof(int);
	attr.value_size = value_size;
	attr.max_entries = 1;
	return call_bpf(BPF_MAP_CREATE, &attr);
}

static void access_map(enum bpf_cmd command, int map, void *value)
{
	union bpf_attr attr;
	int key = 0;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = map;
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)value;
	call_bpf(command, &attr);
}

static int load_program(const struct bpf_insn *program, size_t size)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	attr.insns = (uintptr_t)program;
	attr.insn_cnt = size / sizeof(*program);
	attr.license = (uintptr_t)"GPL";

	return call_bpf(BPF_PROG_LOAD, &attr);
}

/* bpf_perf_event_read_value(events, 0, &results[0], sizeof(results[0])); return 0; */
static int load_reader(int events, int results)
{
	const struct bpf_insn program[] = {
		{ BPF_LD | BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_FD, .imm = events }, {},
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, .imm = 0 },
		{ BPF_LD | BPF_DW | BPF_IMM, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, .imm = results }, {},
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_4, .imm = sizeof(struct reading) },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 0 },
		{ BPF_JMP | BPF_EXIT },
	};

	return load_program(program, sizeof(program));
}

int attach_bpf_reader(int fd)
{
	int events = create_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(fd));
	int results = create_map(BPF_MAP_TYPE_ARRAY, sizeof(struct reading));
	int trigger = open_event(THIS_TASK, EVENT(FAULTS, .sample_period = 1));

	access_map(BPF_MAP_UPDATE_ELEM, events, &fd);
	control(trigger, PERF_EVENT_IOC_SET_BPF, load_reader(events, results));
	return results;
}

struct reading read_with_bpf(int results)
{
	struct reading reading = {};

	touch(1);
	access_map(BPF_MAP_LOOKUP_ELEM, results, &reading);
	return reading;
}

#define AT(field)	offsetof(struct bpf_watch, field)

static int load_watcher(int events, int outcome, int longest_step)
{
	const struct bpf_insn program[] = {
		/* if (bpf_perf_event_read_value(events, 0, &watch->latest, size)) return 0; */
		{ BPF_LD | BPF_DW | BPF_IMM, BPF_REG_6, BPF_PSEUDO_MAP_VALUE, .imm = outcome }, {},
		{ BPF_LD | BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_FD, .imm = events }, {},
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, .imm = 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_3, BPF_REG_6 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_4, .imm = sizeof(struct reading) },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value },
		{ BPF_JMP | BPF_JNE | BPF_K, BPF_REG_0, .off = 10 },
		/* step = watch->latest.value - watch->previous; watch->previous += step; */
		{ BPF_LDX | BPF_DW | BPF_MEM, BPF_REG_1, BPF_REG_6, AT(latest.value) },
		{ BPF_LDX | BPF_DW | BPF_MEM, BPF_REG_2, BPF_REG_6, AT(previous) },
		{ BPF_STX | BPF_DW | BPF_MEM, BPF_REG_6, BPF_REG_1, AT(previous) },
		{ BPF_ALU64 | BPF_SUB | BPF_X, BPF_REG_1, BPF_REG_2 },
		/* if (watch->readings++ && step > longest_step) watch->jumps++; */
		{ BPF_LDX | BPF_DW | BPF_MEM, BPF_REG_2, BPF_REG_6, AT(readings) },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, .imm = 1 },
		{ BPF_STX | BPF_DW | BPF_ATOMIC, BPF_REG_6, BPF_REG_3, AT(readings), BPF_ADD },
		{ BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_2, .off = 2 },
		{ BPF_JMP | BPF_JLE | BPF_K, BPF_REG_1, .off = 1, .imm = longest_step },
		{ BPF_STX | BPF_DW | BPF_ATOMIC, BPF_REG_6, BPF_REG_3, AT(jumps), BPF_ADD },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 0 },
		{ BPF_JMP | BPF_EXIT },
	};

	return load_program(program, sizeof(program));
}

int attach_bpf_watcher(int fd, struct target target, int longest_step)
{
	int events = create_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(fd));
	int outcome = create_map(BPF_MAP_TYPE_ARRAY, sizeof(struct bpf_watch));
	struct perf_event_attr attr = EVENT(CYCLES, .sample_period = 20011);

	attr.exclude_kernel = 0;
	access_map(BPF_MAP_UPDATE_ELEM, events, &fd);
	control(open_event(target, attr), PERF_EVENT_IOC_SET_BPF,
		load_watcher(events, outcome, longest_step));

	return outcome;
}

struct bpf_watch read_bpf_watcher(int outcome)
{
	struct bpf_watch watch;

	access_map(BPF_MAP_LOOKUP_ELEM, outcome, &watch);
	return watch;
}
