/* Division that rounds down, as Python's does. */
static inline int64_t sg_floordiv(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }
static inline int64_t sg_mod(int64_t a, int64_t b) {
    int64_t r = b == -1 ? 0 : a % b;
    return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}

/* Integers in two's complement, wide enough that no rule overflows them. */
typedef struct { uint32_t limb[sg_LIMBS]; } sg_wide;
static inline sg_wide sg_widen(int64_t a) {
    sg_wide w;
    memset(&w, a < 0 ? 0xff : 0, sizeof w);
    w.limb[0] = (uint32_t)a;
    w.limb[1] = (uint32_t)((uint64_t)a >> 32);
    return w;
}
static inline int64_t sg_narrow(sg_wide a) {
    uint64_t low = (uint64_t)a.limb[1] << 32 | a.limb[0];
    return low >> 63 ? -(int64_t)~low - 1 : (int64_t)low;
}
static inline bool sg_is_negative(sg_wide a) { return a.limb[sg_LIMBS - 1] >> 31; }
static inline int sg_compare(sg_wide a, sg_wide b) {
    if (sg_is_negative(a) != sg_is_negative(b)) return sg_is_negative(a) ? -1 : 1;
    for (int i = sg_LIMBS - 1; i >= 0; i--)
        if (a.limb[i] != b.limb[i]) return a.limb[i] < b.limb[i] ? -1 : 1;
    return 0;
}
static inline sg_wide sg_sum(sg_wide a, sg_wide b, bool subtract) {
    uint64_t carry = subtract;
    for (int i = 0; i < sg_LIMBS; i++, carry >>= 32) {
        carry += (uint64_t)a.limb[i] + (uint32_t)(subtract ? ~b.limb[i] : b.limb[i]);
        a.limb[i] = (uint32_t)carry;
    }
    return a;
}
static inline sg_wide sg_negate(sg_wide a) { return sg_sum(sg_widen(0), a, true); }
static inline sg_wide sg_abs(sg_wide a) { return sg_is_negative(a) ? sg_negate(a) : a; }
static inline int sg_bits(sg_wide a) {
    int top = sg_LIMBS - 1, bits = 0;
    a = sg_abs(a);
    while (top > 0 && a.limb[top] == 0) top--;
    while (bits < 32 && a.limb[top] >> bits) bits++;
    return 32 * top + bits;
}
static inline sg_wide sg_product(sg_wide a, sg_wide b) {
    sg_wide p = sg_widen(0);
    for (int i = 0; i < sg_LIMBS; i++) {
        uint64_t carry = 0;
        for (int j = 0; a.limb[i] != 0 && i + j < sg_LIMBS; j++, carry >>= 32) {
            carry += (uint64_t)a.limb[i] * b.limb[j] + p.limb[i + j];
            p.limb[i + j] = (uint32_t)carry;
        }
    }
    return p;
}
static inline sg_wide sg_shift(sg_wide a, int bits) {
    sg_wide power = sg_widen(0);
    power.limb[bits / 32] = (uint32_t)1 << bits % 32;
    return sg_product(power, a);
}
static inline sg_wide sg_quotient(sg_wide a, sg_wide b) {
    sg_wide q = sg_widen(0), rest = sg_abs(a);
    if (sg_bits(a) < 64 && sg_bits(b) < 64) return sg_widen(sg_floordiv(sg_narrow(a), sg_narrow(b)));
    for (int i = sg_bits(a) - sg_bits(b); i >= 0; i--) {
        sg_wide less = sg_sum(rest, sg_shift(sg_abs(b), i), true);
        if (sg_is_negative(less)) continue;
        rest = less;
        q.limb[i / 32] |= (uint32_t)1 << i % 32;
    }
    return sg_is_negative(a) == sg_is_negative(b) ? q : sg_sum(sg_widen(sg_bits(rest) ? -1 : 0), q, true);
}
static inline sg_wide sg_remainder(sg_wide a, sg_wide b) { return sg_sum(a, sg_product(sg_quotient(a, b), b), true); }
static inline sg_wide sg_isqrt(sg_wide a) {
    sg_wide root = sg_widen(0);
    for (int i = sg_bits(a) / 2; i >= 0; i--) {
        sg_wide more = sg_sum(root, sg_shift(sg_widen(1), i), false);
        if (sg_compare(sg_product(more, more), a) <= 0) root = more;
    }
    return root;
}
/* For values that no width can hold, such as 2**n. Half the width is the limit, so that one more step still fits. */
static inline sg_wide sg_limited(sg_wide a, bool *too_large) {
    if (sg_bits(a) <= 16 * (sg_LIMBS - 1)) return a;
    *too_large = true;
    return sg_widen(1);
}
static inline sg_wide sg_power(sg_wide base, sg_wide exponent, bool *too_large) {
    sg_wide p = sg_widen(1);
    for (int i = sg_bits(exponent) - 1; i >= 0; i--) {
        p = sg_limited(sg_product(p, p), too_large);
        if (exponent.limb[i / 32] >> i % 32 & 1) p = sg_limited(sg_product(p, base), too_large);
    }
    return p;
}

/* Floats, rounded as Python rounds them. Link with -lm, and do not compile with -ffast-math. */
#include <math.h>
static inline double sg_ratio(sg_wide a, sg_wide b) {
    int scale = 61 + sg_bits(b) - sg_bits(a);
    sg_wide above = sg_shift(sg_abs(a), scale > 0 ? scale : 0), below = sg_shift(sg_abs(b), scale < 0 ? -scale : 0);
    int64_t digits = sg_narrow(sg_quotient(above, below)) | (sg_bits(sg_remainder(above, below)) != 0);
    double size = ldexp((double)digits, -scale);
    return sg_is_negative(a) == sg_is_negative(b) ? size : -size;
}
static inline sg_wide sg_whole(double a) {
    int exponent;
    double fraction = frexp(a, &exponent);
    return exponent < 63 ? sg_widen((int64_t)a) : sg_shift(sg_widen((int64_t)ldexp(fraction, 62)), exponent - 62);
}
/* A number that compares with 0 as a does with b. */
static inline double sg_versus(sg_wide a, double b) {
    int order = isfinite(b) ? sg_compare(a, sg_whole(trunc(b))) : 0;
    return order ? order : isfinite(b) ? trunc(b) - b : -b;
}
static inline double sg_float32(double a) {
    int exponent;
    volatile float fraction = (float)frexp(a, &exponent);
    return ldexp(fraction, exponent);
}
static inline double sg_float_mod(double a, double b) {
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (b < 0) != (rest < 0) ? rest + b : rest;
}
static inline double sg_float_floordiv(double a, double b) {
    double rest = fmod(a, b), q = (a - rest) / b - (rest != 0 && (b < 0) != (rest < 0));
    return q == 0 ? copysign(0, a / b) : floor(q) + (q - floor(q) > 0.5);
}
