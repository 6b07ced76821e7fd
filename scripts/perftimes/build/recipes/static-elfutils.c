// SPDX-License-Identifier: GPL-2.0
/* What perf needs in order to link libelf and libdw statically. */
#define _GNU_SOURCE
#include <search.h>
#include <stdlib.h>
#include <string.h>

void *__real_dlopen(const char *file, int mode);

/*
 * libdw loads libdebuginfod wherever that is installed. It brings a second
 * libc, which hands out the same thread-specific keys as the static one, and
 * so overwrites perf's data.
 */
void *__wrap_dlopen(const char *file, int mode)
{
	return file && strstr(file, "libdebuginfod.so") ? NULL : __real_dlopen(file, mode);
}

/*
 * The archives of elfutils 0.192, as in Debian 13, call the following but lack
 * them. Their trees are libc's, and start with the pointer to the root.
 */
void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void *eu_tsearch(const void *key, void **root, comparison_fn_t order)
{
	return tsearch(key, root, order);
}

void *eu_tfind(const void *key, void **root, comparison_fn_t order)
{
	return tfind(key, root, order);
}

void *eu_tdelete(const void *key, void **root, comparison_fn_t order)
{
	return tdelete(key, root, order);
}

void eu_tdestroy(void **root, void (*release)(void *key))
{
	tdestroy(*root, release);
	eu_search_tree_init(root);
}

void eu_search_tree_fini(void **root, void (*release)(void *key))
{
	eu_tdestroy(root, release);
}
