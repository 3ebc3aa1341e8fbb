package guard

import "testing"

func TestThirtyTwoBitCaller(t *testing.T) {
	h := newFakeHandler(t)
	h.runUnguarded(t, `gcc -m32 -static -nostdlib -o narrow -x c - <<'END'
static int call(int number, const void *a, long b, long c) {
	int result;
	__asm__ volatile("int $0x80" : "=a"(result) : "a"(number), "b"(a), "c"(b), "d"(c) : "memory");
	return result;
}
void _start(void) {
	call(5, "f", 0, 0);                /* open to read */
	call(5, "f", 01001, 0);            /* open to truncate */
	call(193, "d/f", 2, 1);            /* truncate64 */
	call(38, "f", (long)"g", 0);       /* rename */
	call(301, (void *)-100, (long)"g", 0); /* unlinkat */
	call(1, 0, 0, 0);
}
END`)
	h.expectCalls(t, `./narrow`, "open f; truncate d/f 4294967298; rename f g; unlink g")
}
