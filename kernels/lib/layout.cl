// Where the points lie between kernels: HEIGHT rows of WIDTH frequencies for each lane, transformed in place.
//
// Memory is read in pieces larger than the two points that a pair of columns has in a row, so tiles of TILE_ROWS by
// TILE_COLUMNS points are contiguous. The rows of a tile are a SEGMENT apart: groups that start together work on
// them at the same moment, and each finds in the cache what another has fetched.

#define BLOCK (SEGMENT * TILE_ROWS)  // the rows between the points of a column's first butterfly
#define TILE (TILE_ROWS * TILE_COLUMNS)
#define PITCH (TILE_ROWS * WIDTH + PAD)
#define LANE_POINTS (HEIGHT / TILE_ROWS * PITCH)
#define BAND (HEIGHT / MIDDLE)  // the rows of one line of the columns kernel
#define ALL_PAIRS (WIDTH * MIDDLE / 2 + 1)  // the lines of the columns kernel, in one lane

FN uint rowOffset(uint row) {
  return (row / BLOCK * SEGMENT + row % SEGMENT) * PITCH + row % BLOCK / SEGMENT * TILE_COLUMNS;
}

FN uint columnOffset(uint column) { return column / TILE_COLUMNS * TILE + column % TILE_COLUMNS; }

// Whether a row is among the KEEP sixteenths, in whole blocks, that stay in the cache from pass to pass.
FN bool isKept(uint row) { return row / BLOCK < HEIGHT / BLOCK * KEEP / 16 && MIDDLE == 1; }

// The rows of a block in the order in which they are stored.
FN uint rowStoredAt(uint index) { return index % TILE_ROWS * SEGMENT + index / TILE_ROWS; }
