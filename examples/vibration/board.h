/* What a program needs of its board. */
#ifndef BOARD_H
#define BOARD_H

void board_print(const char* text);
void board_print_number(unsigned long number);

#endif
