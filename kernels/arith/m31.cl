// Numbers modulo 2^31 - 1, from 0 to that modulus itself.

#define M31 0x7fffffffu

// From up to twice the modulus. A difference that is below zero wraps round, and is not the minimum.
FN uint reduceSmall(uint a) { return min(a, a - M31); }

FN uint addSmall(uint a, uint b) { return reduceSmall(a + b); }
FN uint subSmall(uint a, uint b) { return min(a - b, a - b + M31); }
FN uint rotateSmall(uint a, uint shift) { return (a << shift & M31) | a >> (31 - shift); }

// One factor of a product comes doubled, so that the product's two halves are its two words.
FN uint mulSmall(uint a, uint doubled) {
  const uint2 product = as_uint2(addUnsignedProduct(0, a, doubled));
  return addSmall(product.y, product.x >> 1);
}

FN uint addProductsSmall(uint a, uint doubledA, uint b, uint doubledB) {
  const uint2 sum = as_uint2(addUnsignedProduct(addUnsignedProduct(0, a, doubledA), b, doubledB));
  return addSmall(reduceSmall(sum.y), sum.x >> 1);
}

// Of a value whose magnitude is below 2^61 - 2^31.
FN uint smallOf(long value) {
  const ulong positive = value + ((long) M31 << 30);
  return reduceSmall(((uint) positive & M31) + (uint) (positive >> 31));
}
