/* SPDX-License-Identifier: GPL-2.0 */
/* Runs 60,000,000 instructions on CPU 0 and as many on CPU 1, and a few more to get there. */

.macro	work_on cpu
	movq	$1 << \cpu, (%rsp)
	mov	$203, %eax		/* sched_setaffinity(0, 8, %rsp) */
	xor	%edi, %edi
	mov	$8, %esi
	mov	%rsp, %rdx
	syscall
	mov	$60000000 / 2, %ecx
1:	dec	%ecx
	jnz	1b
.endm

	.globl	_start
_start:
	work_on	0
	work_on	1
	mov	$60, %eax		/* exit(0) */
	xor	%edi, %edi
	syscall

	.section .note.GNU-stack, "", @progbits
