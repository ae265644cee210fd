// Repeats `a` over the result, or puts `b` after it. A thread moves one block of any type as it
// is: BLOCK elements in WORDS words of type WORD.

INLINE Tensor in_blocks(Tensor t) {
    t.ne.x /= BLOCK;
    return t;
}

KERNEL tile(PARAMETERS) {
    ARGUMENTS;
    const Tensor result = in_blocks(dst), first = in_blocks(a);
    OWN_ELEMENT(i, result);
    global const uchar *from = !HAS_B ? at_repeated(first, i) : all(i < first.ne) ? at(first, i) : at(b, i - seam);
    for (uint w = 0; w < WORDS; w++) ((global WORD *)at(result, i))[w] = ((global const WORD *)from)[w];
}
