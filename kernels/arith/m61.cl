// Numbers modulo 2^61 - 1, signed and not fully reduced, so that a sum is one 64-bit addition.
//
// A number is reduced if its magnitude is at most 2^60 + 2^42. A long holds the sum of seven such.

// 2^shift times the value, for a shift below 61. The result is reduced if value / 2^(61 - shift) is below 2^42.
FN long rotateLarge(long value, uint shift) {
  const int2 shifted = as_int2((ulong) value << shift);
  const int top = signedLowBits(shifted.y, 29);
  return as_long((int2) (shifted.x, top)) + (value >> (61 - shift)) + ((uint) top >> 31);
}

FN long reduceLarge(long value) {
  const int2 halves = as_int2(value);
  const int top = signedLowBits(halves.y, 29);
  return as_long((int2) (halves.x, top)) + ((halves.y >> 29) + (int) ((uint) top >> 31));
}

// A product is four of 32 bits by 32, which are summed without carries. One factor is cut at bit 30 and the other at
// bit 31, so that the product of their upper limbs has the weight 2^61, which is 1.
typedef int2 Limbs;

FN Limbs balancedLimbs(long reduced, uint cut) {
  const int low = (int) ((uint) reduced << (32 - cut)) >> (32 - cut);
  return (Limbs) (low, (int) (reduced >> cut) + (int) ((uint) low >> 31));
}

// Of any value. They are twice as large as balanced ones.
FN Limbs limbsAt30(long value) {
  return (Limbs) (((int) value & 0x3fffffff) + (as_int2(value).y >> 29), (int) (value >> 30) & 0x7fffffff);
}

// From the modulus, since NVIDIA's assembler makes two instructions of a product with a plain minus in it.
FN Limbs negateAt30(Limbs a) { return (Limbs) (0x3fffffff, 0x7fffffff) - a; }

// low + 2^30 high. It has room for two products, or three if all limbs are balanced.
typedef long2 Sum;

// An empty sum keeps both parts positive. It is worth 2^60, which centres what is left of the total.
#define BALANCING (1L << 60)
#define HIGH_BIAS 0x61000000L
#define EMPTY_SUM ((Sum) (5 * BALANCING - 2 - 2 * HIGH_BIAS, HIGH_BIAS << 32))

FN Sum addProduct(Sum sum, Limbs at30, Limbs at31) {
  return (Sum) (addSignedProduct(addSignedProduct(sum.x, at30.x, at31.x), at30.y, at31.y),
                addSignedProduct(addSignedProduct(sum.y, at30.x, 2 * at31.y), at30.y, at31.x));
}

// A sum of one product also has room for a reduced term.
FN Sum sumFrom(long term) { return EMPTY_SUM + (Sum) (term, 0); }

// Reduced. The upper word of the high part has the weight 2^62, which is 2.
FN long totalOf(Sum sum) {
  const uint2 high = as_uint2(sum.y);
  const ulong total = addUnsignedProduct(sum.x, high.x, 1 << 30);
  const int2 wrapped = (int2) ((as_uint2(total).y >> 29) + high.y, -(BALANCING >> 32));
  return (total & (2 * BALANCING - 1)) + as_long(wrapped) + high.y;
}
