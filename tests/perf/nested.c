// SPDX-License-Identifier: GPL-2.0
/* Spends its time two calls deep. Its test builds it dynamic, and without frame pointers. */

static __attribute__((noipa)) int inner(void)
{
	for (int round = 0; round < 10000000; round++)
		asm volatile("");
	return 0;
}

static __attribute__((noipa)) int outer(void)
{
	return inner() + 1;
}

int main(void)
{
	return outer() - 1;
}
