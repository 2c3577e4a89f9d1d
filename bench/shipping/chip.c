/* Learns and scores the rows of rows.h on the board, and prints what that gave and took. */
#include <stdint.h>
#include <string.h>

#include "board.h"
#include "model.h"
#include "rows.h"

enum { kPaintedWords = MODEL_STACK_BYTES / 2, kInstructionsInTick = 40 };
static const uint32_t kPaint = 0xa5c3e187;
static volatile uint32_t* const timer = (volatile uint32_t*)0x40000000; /* it counts down */
static model_real scores[MODEL_OUTPUTS];

#if MODEL_RAM_BYTES
static model_state state;
typedef char ram_is_as_stated[sizeof state == MODEL_RAM_BYTES ? 1 : -1];
#endif

__attribute__((noinline)) static int call(int row) {
  const model_real* x = inputs + row * MODEL_INPUTS;
#if MODEL_RAM_BYTES
  if (row < LEARNED) return model_update(&state, x, targets + row * TARGETS);
  return model_predict_with(&state, x, scores);
#else
  return model_predict(x, scores);
#endif
}

static void print(uint32_t number) {
  board_print_number(number);
  board_print(" ");
}

/* A line for each row: its result plus 1, instructions, bytes of stack, and the scores' words. */
int main(void) {
  volatile uint32_t* top;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  timer[2] = 0xffffffff;
  timer[0] = 1;
#if MODEL_RAM_BYTES
  model_init(&state);
#endif
  for (int row = 0; row < ROWS; ++row) {
    uint32_t words[sizeof scores / 4], depth = kPaintedWords;
    for (int i = 1; i <= kPaintedWords; ++i) top[-i] = kPaint;
    const uint32_t start = timer[1];
    const int result = call(row);
    const uint32_t ticks = start - timer[1];
    while (depth > 0 && *(top - depth) == kPaint) --depth;
    print((uint32_t)(result + 1));
    print(ticks * kInstructionsInTick);
    print(4 * depth);
    memcpy(words, scores, sizeof scores);
    for (unsigned i = 0; i < sizeof scores / 4; ++i) print(words[i]);
    board_print("\n");
  }
  return 0;
}
