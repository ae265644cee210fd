// A tile of local memory whose rows are pieces of 16 bytes. The same piece of all rows lies together,
// and one spare row keeps a row's pieces on different banks. A fragment's file may choose otherwise.

#define PIECES(rows, pieces) (((rows) + 1) * (pieces))
#ifndef PIECE_AT
#define PIECE_AT(rows, row, piece) ((piece) * ((rows) + 1) + (row))
#endif
