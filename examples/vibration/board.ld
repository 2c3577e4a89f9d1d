/* The board has 4 MB of RAM. A program gets 16 KB of it, unless it defines ram_bytes. */
MEMORY {
  FLASH (rx) : ORIGIN = 0, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : ALIGN(8) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
  .bss : { *(.bss*) *(COMMON) . = ALIGN(4); bss_end = .; } > RAM
  data_load = LOADADDR(.data);
  stack_top = ORIGIN(RAM) + (DEFINED(ram_bytes) ? ram_bytes : 16K);
  ASSERT(bss_end < stack_top, "the program does not fit into RAM")
}
