/* SPDX-License-Identifier: GPL-2.0 */
/* A whole program of exactly 100,000,000 instructions. It has no C library to add any. */

	.globl	_start
_start:
	mov	$(100000000 - 4) / 2, %ecx
1:	dec	%ecx
	jnz	1b
	mov	$60, %eax		/* exit(0) */
	xor	%edi, %edi
	syscall

	.section .note.GNU-stack, "", @progbits
