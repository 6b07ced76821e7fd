/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Events that count the same thing use one counter. This file is a part of core.c.
 *
 * The first of them to go on a CPU is added to the driver, and is the owner. The
 * others follow: they are ACTIVE like any event, but the driver never sees them.
 * An owner that goes off hands its counter over to a follower.
 *
 *   driver --> owner->count --> counter->value --+-- + share_offset = owner's count
 *                                                +-- + share_offset = a follower's
 *                                                `-- + share_offset = another's
 *
 * The rule: while event->counter is set, only the driver changes event->count, and
 * the event's count is an offset from the counter, as its time is from a clock. So
 * a reset moves one offset, a hand-over moves none, and readers change no event.
 * An owner that nobody has followed has no perf_counter, and counts as ever.
 *
 * All of this is for one CPU, and is changed there with interrupts off. The events
 * can be in either of its contexts, so their locks protect none of it.
 */
#ifndef _KERNEL_EVENTS_SHARING_H
#define _KERNEL_EVENTS_SHARING_H

#include <linux/hash.h>
#include <linux/unroll.h>

#define PERF_NR_COUNTERS	32
#define PERF_KEY_BITS		11

struct perf_counter {
	/* NULL during a hand-over, when @value is up to date. */
	struct perf_event	*owner;
	struct list_head	followers;
	/* The owner's event->count when it was last read. */
	local64_t		value;
};

/* When all are used, events take counters of their own. */
struct perf_counters {
	unsigned long		used;
	/* Readers take the values as they are; see perf_views_switch(). */
	bool			frozen;
	struct perf_counter	counter[PERF_NR_COUNTERS];
};

static DEFINE_PER_CPU(struct perf_counters, perf_counters);

/*
 * Which events are equal
 */

/* What never reaches a counter. Any other field, a new one too, keeps events apart. */
static const struct perf_event_attr perf_attr_ignored = {
	.size			= U32_MAX,
	.sample_type		= U64_MAX,
	.read_format		= U64_MAX,
	.disabled		= 1,
	.inherit		= 1,
	.pinned			= 1,
	.mmap			= 1,
	.comm			= 1,
	.inherit_stat		= 1,
	.enable_on_exec		= 1,
	.task			= 1,
	.watermark		= 1,
	.sample_id_all		= 1,
	.mmap2			= 1,
	.comm_exec		= 1,
	.use_clockid		= 1,
	.inherit_thread		= 1,
	.remove_on_exec		= 1,
	.eligible_time		= 1,
	.wakeup_events		= U32_MAX,
	.clockid		= -1,
	.sample_max_stack	= U16_MAX,
};

#define PERF_ATTR_WORDS	(sizeof(struct perf_event_attr) / sizeof(u64))

static __always_inline u64 perf_attr_word(const struct perf_event_attr *attr, int i)
{
	return ((const u64 *)attr)[i] & ~((const u64 *)&perf_attr_ignored)[i];
}

static u32 perf_attr_key(const struct perf_event_attr *attr)
{
	u64 sum = attr->config * GOLDEN_RATIO_64;
	int i;

	unrolled_full
	for (i = 0; i < PERF_ATTR_WORDS; i++)
		sum += perf_attr_word(attr, i);

	return hash_64(sum, 32) ?: 1;
}

static bool perf_attr_equal(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	u64 difference = 0;
	int i;

	unrolled_full
	for (i = 0; i < PERF_ATTR_WORDS; i++)
		difference |= perf_attr_word(a, i) ^ perf_attr_word(b, i);

	return !difference;
}

/* How many open events have a key, or one like it. A family never runs twice on a CPU. */
static atomic_t perf_key_users[1 << PERF_KEY_BITS];

static inline atomic_t *perf_event_key_users(struct perf_event *event)
{
	return &perf_key_users[event->share_key >> (32 - PERF_KEY_BITS)];
}

/* False if no other event can be equal to @event, which saves looking for one. */
static inline bool perf_event_may_have_twin(struct perf_event *event)
{
	return atomic_read(perf_event_key_users(event)) > 1;
}

/*
 * For an event that user space has opened; its children copy the outcome. The
 * kernel's own users never share, as some of them read the register.
 *
 * A member that samples rules out its whole group, which throttling stops.
 */
static void perf_event_init_sharing(struct perf_event *event)
{
	struct pmu *pmu = event->pmu;

	if (!is_counting_event(event) || has_branch_stack(event) || event->attr.exclusive)
		return;

	if (pmu->can_share && pmu->can_share(event)) {
		event->share_key = perf_attr_key(&event->attr);
		atomic_inc(perf_event_key_users(event));
	} else if (pmu->task_ctx_nr != perf_sw_context) {
		return;
	}

	event->event_caps |= PERF_EV_CAP_SHARE;
}

static void perf_event_exit_sharing(struct perf_event *event)
{
	if (event->share_key && !event->parent)
		atomic_dec(perf_event_key_users(event));
}

static inline bool perf_event_may_share(struct perf_event *event)
{
	return event->share_key && (event->group_leader->group_needs & GROUP_SHARES);
}

/*
 * Counts
 */

/* In cgroup_views.h. */
static inline bool perf_event_is_stopped_view(struct perf_event *event);
static u64 perf_view_count(struct perf_event *event);

/* NMI-safe. A driver may not have picked a register yet for an event that is stopped. */
static __always_inline u64 perf_counter_update(struct perf_counter *counter)
{
	struct perf_event *owner = READ_ONCE(counter->owner);
	s64 old = local64_read(&counter->value), new;

	if (!owner)
		return old;

	if (!(READ_ONCE(owner->hw.state) & PERF_HES_STOPPED))
		owner->pmu->read(owner);

	do {
		new = local64_read(&owner->count);
	} while (!local64_try_cmpxchg(&counter->value, &old, new));

	return new;
}

/**
 * perf_event_update_count - bring an event's count up to date
 * @event: an event that is ACTIVE on this CPU; safe in NMI
 */
static __always_inline void perf_event_update_count(struct perf_event *event)
{
	struct perf_counter *counter = event->counter;

	if (likely(!counter))
		event->pmu->read(event);
	else if (!__this_cpu_read(perf_counters.frozen) && !perf_event_is_stopped_view(event))
		perf_counter_update(counter);
}

/**
 * perf_event_own_count - an event's count as of its last update, less its children's
 * @event: the event; safe in NMI
 *
 * Return: the count, wherever it is kept.
 */
static __always_inline u64 perf_event_own_count(struct perf_event *event)
{
	struct perf_counter *counter = READ_ONCE(event->counter);

	if (likely(!counter))
		return local64_read(&event->count);

	if (READ_ONCE(event->view))
		return perf_view_count(event);

	return local64_read(&counter->value) + READ_ONCE(event->share_offset);
}

static noinline u64 perf_shared_xchg_count(struct perf_event *event, u64 count)
{
	u64 old = perf_event_own_count(event);

	WRITE_ONCE(event->share_offset, event->share_offset + count - old);
	WRITE_ONCE(event->view_offset, event->view_offset + count - old);

	return old;
}

/**
 * perf_event_xchg_count - change an event's count, and nobody else's
 * @event: the event, with its context locked and its count up to date
 * @count: the new count
 *
 * Return: the old count.
 */
static __always_inline u64 perf_event_xchg_count(struct perf_event *event, u64 count)
{
	if (unlikely(event->counter))
		return perf_shared_xchg_count(event, count);

	return local64_xchg(&event->count, count);
}

/*
 * Going on and off
 */

/* The perf_counter of an event that is ACTIVE and may share, or NULL if none is left. */
static struct perf_counter *perf_counter_get(struct perf_event *event)
{
	struct perf_counters *counters = this_cpu_ptr(&perf_counters);
	struct perf_counter *counter = event->counter;
	int i;

	if (counter)
		return counter;

	i = find_first_zero_bit(&counters->used, PERF_NR_COUNTERS);
	if (i >= PERF_NR_COUNTERS)
		return NULL;

	__set_bit(i, &counters->used);
	counter = &counters->counter[i];
	counter->owner = event;
	INIT_LIST_HEAD(&counter->followers);
	local64_set(&counter->value, local64_read(&event->count));

	event->share_offset = 0;
	barrier();
	WRITE_ONCE(event->counter, counter);

	return counter;
}

/* The counter that an event which may share can follow, or NULL. */
static struct perf_counter *perf_counter_find(struct perf_event *event)
{
	struct perf_event *owner;

	list_for_each_entry(owner, &this_cpc(event->pmu)->owners, share_entry) {
		if (owner->share_key == event->share_key && perf_event_may_share(owner) &&
		    perf_attr_equal(&owner->attr, &event->attr))
			return perf_counter_get(owner);
	}

	return NULL;
}

static __always_inline int __perf_event_add(struct perf_event *event,
					    struct perf_cpu_pmu_context *cpc)
{
	int err = event->pmu->add(event, PERF_EF_START);

	if (!err && !is_software_event(event))
		cpc->active_oncpu++;

	return err;
}

static __always_inline void __perf_event_del(struct perf_event *event,
					     struct perf_cpu_pmu_context *cpc)
{
	event->pmu->del(event, 0);

	if (!is_software_event(event))
		cpc->active_oncpu--;
}

static void perf_counter_follow(struct perf_counter *counter, struct perf_event *event)
{
	event->share_offset = local64_read(&event->count) - perf_counter_update(counter);
	list_add_tail(&event->share_entry, &counter->followers);
	barrier();
	WRITE_ONCE(event->counter, counter);
}

static noinline bool perf_event_follow(struct perf_event *event)
{
	struct perf_counter *counter = perf_counter_find(event);

	if (counter)
		perf_counter_follow(counter, event);

	return counter;
}

/**
 * perf_event_add - pmu::add(), unless an equal event is counting already
 * @event: the event, with its PMU disabled
 * @cpc: where to keep track of the hardware counters in use
 *
 * Return: 0, or the driver's error.
 */
static inline int perf_event_add(struct perf_event *event, struct perf_cpu_pmu_context *cpc)
{
	int err;

	if (!perf_event_may_share(event))
		return __perf_event_add(event, cpc);

	/* Software is cheaper to add than to look for. */
	if (perf_event_may_have_twin(event) && !is_software_event(event) &&
	    perf_event_follow(event))
		return 0;

	err = __perf_event_add(event, cpc);
	if (!err)
		list_add_tail(&event->share_entry, &this_cpc(event->pmu)->owners);

	return err;
}

/*
 * Deleting one event and adding another could fail, and nothing could be done about
 * that here: the heir's context need not be locked. Hence pmu::hand_over().
 */
static void perf_counter_hand_over(struct perf_counter *counter)
{
	/* Events are mostly closed in the order of their opening, so this one stays longest. */
	struct perf_event *to = list_last_entry(&counter->followers, typeof(*to), share_entry);
	struct perf_event *from = counter->owner;
	bool started = !(from->hw.state & PERF_HES_STOPPED);
	struct pmu *pmu = from->pmu;
	u64 value;

	if (started)
		pmu->stop(from, PERF_EF_UPDATE);

	value = perf_counter_update(counter);
	WRITE_ONCE(counter->owner, NULL);
	barrier();

	local64_set(&to->count, value);
	list_del(&to->share_entry);
	list_replace_init(&from->share_entry, &to->share_entry);
	pmu->hand_over(from, to);
	if (started)
		pmu->start(to, PERF_EF_RELOAD);

	barrier();
	WRITE_ONCE(counter->owner, to);
}

static noinline void perf_counter_leave(struct perf_event *event, struct perf_cpu_pmu_context *cpc)
{
	struct perf_counters *counters = this_cpu_ptr(&perf_counters);
	struct perf_counter *counter = event->counter;

	if (counter->owner != event) {
		perf_counter_update(counter);
		list_del_init(&event->share_entry);
	} else if (!list_empty(&counter->followers)) {
		perf_counter_hand_over(counter);
	} else {
		__perf_event_del(event, cpc);
		list_del_init(&event->share_entry);
		local64_set(&counter->value, local64_read(&event->count));
		WRITE_ONCE(counter->owner, NULL);
		__clear_bit(counter - counters->counter, &counters->used);
	}

	barrier();
	local64_set(&event->count, perf_event_own_count(event));

	/* An NMI must not have the driver read an event that it does not have. */
	WRITE_ONCE(event->oncpu, -1);
	barrier();
	WRITE_ONCE(event->counter, NULL);
}

/**
 * perf_event_del - undo perf_event_add(), leaving the final count in event->count
 * @event: the event, with its PMU disabled
 * @cpc: as for perf_event_add()
 */
static inline void perf_event_del(struct perf_event *event, struct perf_cpu_pmu_context *cpc)
{
	if (!event->share_key) {
		__perf_event_del(event, cpc);
	} else if (likely(!event->counter)) {
		__perf_event_del(event, cpc);
		list_del_init(&event->share_entry);
	} else {
		perf_counter_leave(event, cpc);
	}
}

/*
 * Groups that need no counter
 */

static noinline bool __perf_group_can_follow(struct perf_event *leader)
{
	struct perf_event *event = leader;
	bool follows = false;

	do {
		if (event->state > PERF_EVENT_STATE_OFF && !is_software_event(event)) {
			follows = perf_counter_find(event);
			if (!follows)
				break;
		}
		event = list_next_entry(event, sibling_list);
	} while (event != leader);

	return follows;
}

/**
 * perf_group_can_follow - would a hardware group go on without a call to its driver?
 * @leader: the group's leader
 *
 * Return: true if perf_event_add() will find a counter for each hardware member.
 */
static inline bool perf_group_can_follow(struct perf_event *leader)
{
	/* Of the groups that share, only those of software do not mind a full PMU. */
	if ((leader->group_needs & (GROUP_SHARES | GROUP_DESPITE_FULL)) != GROUP_SHARES)
		return false;

	return (is_software_event(leader) || perf_event_may_have_twin(leader)) &&
	       __perf_group_can_follow(leader);
}

/* Is it worth trying a group behind one that did not fit? */
static inline bool perf_group_may_need_no_counter(struct perf_event *leader)
{
	return (leader->group_needs & GROUP_SHARES) || (leader->group_caps & PERF_EV_CAP_SOFTWARE);
}

static inline u64 perf_event_key_bit(struct perf_event *event)
{
	return BIT_ULL(event->share_key >> 26);
}

/* A filter for the events that may find an owner on @pmu. If 0, none will. */
static u64 perf_pmu_shared_keys(struct pmu *pmu)
{
	struct perf_event *owner;
	u64 keys = 0;

	list_for_each_entry(owner, &this_cpc(pmu)->owners, share_entry) {
		if (perf_event_may_have_twin(owner))
			keys |= perf_event_key_bit(owner);
	}

	return keys;
}

/* Is there nothing to do for a group on a PMU that is full, and has these @keys? */
static inline bool perf_group_is_passed_over(struct perf_event *leader, u64 keys)
{
	return !(keys & perf_event_key_bit(leader)) && !is_software_event(leader) &&
	       !(leader->group_needs & GROUP_DESPITE_FULL);
}

#endif /* _KERNEL_EVENTS_SHARING_H */
