/* Arm's MPS2 board with a Cortex-M4, as QEMU emulates it. It talks through semihosting. */
#include "board.h"

#include <stdint.h>

extern uint32_t data_load[], data_start[], data_end[], bss_end[], stack_top[];
int main(void);
void reset(void);

static void semihost(uint32_t operation, uintptr_t argument) {
  register uint32_t r0 __asm__("r0") = operation;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void stop(int failed) { semihost(0x18, failed ? 0x20023 : 0x20026); }
static void fault(void) { stop(1); }

void board_print(const char* text) { semihost(0x04, (uintptr_t)text); }

void board_print_number(unsigned long number) {
  char digits[11], *first = digits + 10;
  *first = 0;
  do *--first = (char)('0' + number % 10);
  while (number /= 10);
  board_print(first);
}

void reset(void) {
  *(volatile uint32_t*)0xe000ed88 |= 0xfu << 20; /* switches the FPU on */
  __asm__ volatile("dsb\nisb" ::: "memory");
  for (uint32_t* at = data_start; at < bss_end; ++at)
    *at = at < data_end ? data_load[at - data_start] : 0;
  stop(main());
}

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t* stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
