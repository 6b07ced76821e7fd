/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The trees of a context's groups are augmented with what each group needs, so
 * that a walk can skip whole subtrees. This file is a part of core.c.
 *
 * The rule: a leader's group_needs is group_needs(), and its subtree_needs is
 * the union of those in its subtree. Whatever can change group_needs() calls
 * perf_group_changed(). All of this is under ctx->lock.
 */
#ifndef _KERNEL_EVENTS_GROUP_TREE_H
#define _KERNEL_EVENTS_GROUP_TREE_H

#include <linux/perf_event.h>
#include <linux/rbtree_augmented.h>

#include "timekeeping.h"

/* Every group; for walks that are not about scheduling. */
#define GROUP_ANY		BIT(0)
#define GROUP_ENABLED		BIT(1)
/* Enabled, and to be visited even when no counter is left. */
#define GROUP_DESPITE_FULL	BIT(2)
/* Enabled, and its members may share counters; see sharing.h. */
#define GROUP_SHARES		BIT(3)

static inline struct perf_event *group_tree_entry(struct rb_node *node)
{
	return rb_entry(node, struct perf_event, group_node);
}

static inline u8 group_subtree_needs(struct rb_node *node)
{
	return node ? group_tree_entry(node)->subtree_needs : 0;
}

static inline bool group_tree_compute(struct perf_event *leader, bool exit)
{
	u8 needs = leader->group_needs |
		   group_subtree_needs(leader->group_node.rb_left) |
		   group_subtree_needs(leader->group_node.rb_right);

	if (exit && leader->subtree_needs == needs)
		return true;

	leader->subtree_needs = needs;
	return false;
}

RB_DECLARE_CALLBACKS(static, group_tree_callbacks, struct perf_event, group_node,
		     subtree_needs, group_tree_compute);

static inline u8 group_needs(struct perf_event *leader)
{
	u8 needs = GROUP_ANY | GROUP_ENABLED;

	if (!perf_event_is_enabled(leader))
		return GROUP_ANY;

	/* A waiting group's pages are written, and rdpmc takes a register of its own. */
	if (leader->group_mapped)
		return needs | GROUP_DESPITE_FULL;

	/* Software needs no counter. */
	if (leader->group_caps & PERF_EV_CAP_SOFTWARE)
		needs |= GROUP_DESPITE_FULL;

	if ((leader->group_caps & PERF_EV_CAP_SHARE) && !leader->group_keeps_counters)
		needs |= GROUP_SHARES;

	return needs;
}

/**
 * group_tree_refresh - bring a group's needs, and its ancestors' unions, up to date
 * @leader: the group's leader, which need not be in a tree
 */
static inline void group_tree_refresh(struct perf_event *leader)
{
	u8 needs = group_needs(leader);

	if (leader->group_needs == needs || RB_EMPTY_NODE(&leader->group_node))
		return;

	leader->group_needs = needs;
	group_tree_callbacks_propagate(&leader->group_node, NULL);
}

/**
 * group_tree_insert - rb_add() for a tree of groups
 * @tree: the tree
 * @leader: the group's leader
 * @less: the order of the tree
 */
static __always_inline void
group_tree_insert(struct rb_root *tree, struct perf_event *leader,
		  bool (*less)(struct rb_node *, const struct rb_node *))
{
	struct rb_node **link = &tree->rb_node, *parent = rb_last(tree);
	struct rb_node *node = &leader->group_node;
	u8 needs = group_needs(leader);

	/* A group goes to the back of its queue, and most trees hold only one. */
	if (parent && !less(node, parent))
		link = &parent->rb_right;

	while (*link) {
		parent = *link;
		link = less(node, parent) ? &parent->rb_left : &parent->rb_right;
	}

	leader->group_needs = needs;
	leader->subtree_needs = needs;
	rb_link_node(node, parent, link);
	group_tree_callbacks_propagate(parent, NULL);
	rb_insert_augmented(node, tree, &group_tree_callbacks);
}

/**
 * group_tree_erase - rb_erase() for a tree of groups
 * @tree: the tree
 * @leader: the group's leader
 */
static inline void group_tree_erase(struct rb_root *tree, struct perf_event *leader)
{
	rb_erase_augmented(&leader->group_node, tree, &group_tree_callbacks);
}

/**
 * group_tree_next - rb_next(), skipping the groups that lack a need
 * @leader: the group to start after
 * @need: GROUP_* flags, of which any will do
 *
 * Return: the next group in the whole tree that has @need, or NULL.
 */
static __always_inline struct perf_event *group_tree_next(struct perf_event *leader, u8 need)
{
	struct rb_node *node = &leader->group_node, *child;

	do {
		if (group_subtree_needs(node->rb_right) & need) {
			node = node->rb_right;
			while (group_subtree_needs(node->rb_left) & need)
				node = node->rb_left;
			continue;
		}

		do {
			child = node;
			node = rb_parent(node);
			if (!node)
				return NULL;
		} while (child == node->rb_right);
	} while (!(group_tree_entry(node)->group_needs & need));

	return group_tree_entry(node);
}

#endif /* _KERNEL_EVENTS_GROUP_TREE_H */
