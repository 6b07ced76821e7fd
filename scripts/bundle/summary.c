// SPDX-License-Identifier: GPL-2.0
/* Turn the results of the cases into a verdict on each fault. */
#define _GNU_SOURCE
#include <err.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "bundle.h"

#define WIDTH	76

struct result {
	char *name;
	char *reason;
	enum outcome outcome;
	/* It is one of the cases of a known fault. */
	bool explained;
};

/* What the cases of one fault came to. */
struct verdict {
	int counts[NR_OUTCOMES];
	const struct result *first[NR_OUTCOMES];
};

static struct result *results;
static int nr_results;
static const char *margin;

void record_case(const char *program, const char *name, enum outcome outcome, const char *reason)
{
	struct result result = { .reason = strdup(reason), .outcome = outcome };

	results = reallocarray(results, nr_results + 1, sizeof(*results));
	if (!results || !result.reason || asprintf(&result.name, "%s.%s", program, name) < 0)
		err(TROUBLE, "cannot record a result");
	results[nr_results++] = result;
}

static void tally(struct verdict *verdict, const struct result *result)
{
	if (!verdict->counts[result->outcome]++)
		verdict->first[result->outcome] = result;
}

static struct verdict judge(const struct fault *fault)
{
	struct verdict verdict = {};

	for (struct result *result = results; result < results + nr_results; result++) {
		const char *const *pattern = fault->cases;

		while (*pattern && fnmatch(*pattern, result->name, 0))
			pattern++;
		if (*pattern) {
			result->explained = true;
			tally(&verdict, result);
		}
	}

	return verdict;
}

/* The text wraps at spaces, beside its label. */
static void print_item(const char *label, const char *text)
{
	int indent = strlen(label);

	do {
		int length = strlen(text);

		if (length > WIDTH - indent) {
			const char *space = memrchr(text, ' ', WIDTH - indent + 1);

			length = space ? space - text : (int)strcspn(text, " ");
		}
		printf("%s%-*s%.*s\n", margin, indent, label, length, text);
		text += length + !!text[length];
		label = "";
	} while (*text);
}

static void print_heading(int *nr_items, const char *heading)
{
	if (!(*nr_items)++)
		printf("%s\n%s%s\n", margin, margin, heading);
}

static int print_found(void)
{
	int n = 0;

	for (const struct fault *fault = faults; fault->symptom; fault++) {
		struct verdict verdict = judge(fault);

		if (!verdict.counts[FAILED])
			continue;
		print_heading(&n, "Faults of this kernel:");
		print_item("  * ", fault->symptom);
		print_item("    Patch: ", fault->patch);
		print_item("    Test:  ", verdict.first[FAILED]->name);
	}

	return n;
}

static int print_unchecked(void)
{
	int n = 0;

	for (const struct fault *fault = faults; fault->symptom; fault++) {
		struct verdict verdict = judge(fault);
		const struct result *skipped = verdict.first[SKIPPED];

		if (verdict.counts[FAILED] || (verdict.counts[PASSED] && !skipped))
			continue;
		print_heading(&n, "Faults that could not be fully checked:");
		print_item("  ? ", fault->symptom);
		print_item(verdict.counts[PASSED] ? "    Checked in part: " : "    Not checked: ",
			   skipped ? skipped->reason : "no test in this bundle reaches it");
	}

	return n;
}

static void print_unexplained(void)
{
	int n = 0;

	for (struct result *result = results; result < results + nr_results; result++) {
		if (result->outcome != FAILED || result->explained)
			continue;
		print_heading(&n, "Other tests that failed, perhaps from the same faults:");
		print_item("  * ", result->name);
	}
}

enum status print_summary(const char *line_start)
{
	int nr_faults = 0, found, unchecked;
	struct verdict all = {};
	struct utsname system;

	margin = line_start;
	for (int i = 0; i < nr_results; i++)
		tally(&all, &results[i]);
	while (faults[nr_faults].symptom)
		nr_faults++;

	found = print_found();
	unchecked = print_unchecked();
	print_unexplained();

	uname(&system);
	printf("%s\n%sLinux %s: of %d known faults, %d found, %d not seen, %d not fully checked.\n",
	       margin, margin, system.release, nr_faults, found, nr_faults - found - unchecked,
	       unchecked);
	printf("%sTests: %d passed, %d failed, %d skipped.\n", margin,
	       all.counts[PASSED], all.counts[FAILED], all.counts[SKIPPED]);

	if (all.counts[FAILED])
		return FAULT_FOUND;
	return all.counts[PASSED] ? NO_FAULT : NOTHING_CHECKED;
}
