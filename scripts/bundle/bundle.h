/* SPDX-License-Identifier: GPL-2.0 */
#ifndef BUNDLE_H
#define BUNDLE_H

#include <stdbool.h>
#include <stdio.h>

enum status { NO_FAULT, FAULT_FOUND, TROUBLE, NOTHING_CHECKED = 4 };
enum outcome { PASSED, FAILED, SKIPPED, NR_OUTCOMES };

struct fault {
	const char *symptom;
	const char *patch;
	/* Shell patterns for the program.fixture.variant.test that catch it, up to a NULL. */
	const char *const *cases;
};

/* perftimes/bundle.py generates these. Each ends with a NULL. */
extern const char *const programs[];
extern const struct fault faults[];

/* settings.c */
void remember_settings(bool hotplug);
bool restore_settings(void);

/* summary.c */
void record_case(const char *program, const char *name, enum outcome outcome, const char *reason);
enum status print_summary(const char *margin);

#endif /* BUNDLE_H */
