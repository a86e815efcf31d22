"""The built-in compute kernel, and the result that it must give."""

from __future__ import annotations

# Each thread runs this many independent chains of x -> x * MULTIPLIER + INCREMENT, so that the GPU has work to overlap.
_CHAINS = 4
_STEPS_PER_ROUND = 16
OPERATIONS_PER_ROUND = 2 * _CHAINS * _STEPS_PER_ROUND
# An odd multiplier loses no bit, so one wrong step anywhere changes the final word.
MULTIPLIER, INCREMENT = 1664525, 1013904223
NAME = b"churn"
_WORD = 2**32

_ROUND = "".join(f"    mad.lo.u32 %x{chain}, %x{chain}, %a, %c;\n" for chain in range(_CHAINS)) * _STEPS_PER_ROUND
# CUDA 9's PTX for Kepler, which every later driver compiles for every later GPU. A thread goes on from the word that
# the last launch left, so one look at the end checks every launch.
PTX = f"""\
.version 6.0
.target sm_30
.address_size 64

.visible .entry churn(.param .u64 words, .param .u32 rounds, .param .u32 multiplier, .param .u32 increment)
{{
    .reg .pred %more;
    .reg .u32 %thread, %block, %width, %left, %a, %c, %x<{_CHAINS}>;
    .reg .u64 %word, %offset;

    ld.param.u64 %word, [words];
    ld.param.u32 %left, [rounds];
    ld.param.u32 %a, [multiplier];
    ld.param.u32 %c, [increment];
    mov.u32 %thread, %tid.x;
    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mad.lo.u32 %thread, %block, %width, %thread;
    cvta.to.global.u64 %word, %word;
    mul.wide.u32 %offset, %thread, 4;
    add.u64 %word, %word, %offset;
    ld.global.u32 %x0, [%word];
    add.u32 %x1, %thread, 1;
    add.u32 %x2, %thread, 2;
    add.u32 %x3, %thread, 3;
ROUND:
    .pragma "nounroll";
{_ROUND}\
    sub.u32 %left, %left, 1;
    setp.ne.u32 %more, %left, 0;
    @%more bra ROUND;
    add.u32 %x0, %x0, %x1;
    add.u32 %x0, %x0, %x2;
    add.u32 %x0, %x0, %x3;
    st.global.u32 [%word], %x0;
    ret;
}}
"""


def expected_words(threads: int, rounds: int, launches: int) -> list[int]:
    """What a buffer of zeros holds after the launches. Every word is `first + step * thread`, so this is quick."""
    factor, offset = 1, 0
    for bit in f"{rounds * _STEPS_PER_ROUND:b}":
        factor, offset = factor * factor % _WORD, (factor + 1) * offset % _WORD
        if bit == "1":
            factor, offset = factor * MULTIPLIER % _WORD, (offset * MULTIPLIER + INCREMENT) % _WORD
    first = step = 0
    for _launch in range(launches):
        first = (factor * (first + sum(range(_CHAINS))) + _CHAINS * offset) % _WORD
        step = factor * (step + _CHAINS - 1) % _WORD
    return [(first + step * thread) % _WORD for thread in range(threads)]
