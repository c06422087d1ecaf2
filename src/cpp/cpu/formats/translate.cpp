// Whole matrices between GGUF's blocks and our layout, on all the threads.
#include <cstring>

#include "cpu/backend.hpp"
#include "cpu/formats/bit_moves.hpp"
#include "cpu/formats/pieces.hpp"

namespace tilegemm::cpu {
namespace {

// A piece of a group waits here with its rows interleaved, in either form.
constexpr Index kTileWords = 256;
struct alignas(kCacheLine) Tile : std::array<std::byte, kTileWords * kLineBytes> {};

void move_bits(const Translation& translation, const std::byte* from, std::byte* to, Index units) {
  vectors->move_bits(translation.moves, {from, translation.from_words * kLineBytes, to,
                                         translation.to_words * kLineBytes, units, kGroupRows});
}

// Calls `translate(piece, gguf, bytes, units)` for each piece, with its part of GGUF's rows.
template <class Translate>
void translate_pieces(const Matrix& gguf, const Matrix& weights, Index rows, Index cols,
                      const Translate& translate) {
  const BlockFormat& format = format_of(weights.type);
  const Translations& translations = translations_of(weights.type);
  const Index unit = translations.unit_length;
  const auto bytes_of = [&](Index length) {
    return length / format.gguf_length() * format.gguf_bytes;
  };
  for_each_weight_piece(weights, rows, cols, kTileWords / translations.from_gguf.to_words * unit,
                        [&](const Piece& piece) {
                          translate(piece, gguf.at(piece.row, bytes_of(piece.col)),
                                    bytes_of(piece.cols), ceil_div(piece.cols, unit));
                        });
}

}  // namespace

void from_gguf(const Matrix& gguf, const Matrix& weights, Index rows, Index cols) {
  const Translation& translation = translations_of(weights.type).from_gguf;
  translate_pieces(gguf, weights, rows, cols,
                   [&](const Piece& piece, const Matrix& source, Index bytes, Index units) {
                     Tile theirs;
                     Tile ours;
                     // The processor does not see so many short streams coming.
                     const bool is_last = piece.col + piece.cols == cols;
                     const Matrix next =
                         is_last ? gguf.at(piece.row + kGroupRows, 0) : source.at(0, bytes);
                     for (Index row = 0; row < piece.rows; ++row) {
                       for (Index at = 0; at < bytes; at += kCacheLine) {
                         __builtin_prefetch(next.at(row, at).data(), 0, 2);
                       }
                     }
                     if (piece.rows < kGroupRows || bytes < 4 * units * translation.from_words)
                       theirs.fill({});
                     const Index words = bytes / 4;
                     vectors->transposer(4)({source.data(), source.row_stride, theirs.data(),
                                             kLineBytes, piece.rows, words});
                     for (Index row = 0; bytes % 4 != 0 && row < piece.rows; ++row) {
                       std::memcpy(&theirs[words * kLineBytes + 4 * row],
                                   source.at(row, 4 * words).data(), bytes % 4);
                     }
                     move_bits(translation, theirs.data(), ours.data(), units);
                     std::memcpy(piece.lines, ours.data(), piece.words * kLineBytes);
                   });
}

void to_gguf(const Matrix& weights, const Matrix& gguf, Index rows, Index cols) {
  const Translation& translation = translations_of(weights.type).to_gguf;
  translate_pieces(gguf, weights, rows, cols,
                   [&](const Piece& piece, const Matrix& target, Index bytes, Index units) {
                     Tile ours{};
                     Tile theirs;
                     std::memcpy(ours.data(), piece.lines, piece.words * kLineBytes);
                     move_bits(translation, ours.data(), theirs.data(), units);
                     const Index words = bytes / 4;
                     vectors->transposer(4)({theirs.data(), kLineBytes, target.data(),
                                             target.row_stride, words, piece.rows});
                     for (Index row = 0; bytes % 4 != 0 && row < piece.rows; ++row) {
                       std::memcpy(target.at(row, 4 * words).data(),
                                   &theirs[words * kLineBytes + 4 * row], bytes % 4);
                     }
                   });
}

}  // namespace tilegemm::cpu
