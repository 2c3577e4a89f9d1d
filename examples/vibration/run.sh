#!/bin/sh
# Builds the monitor in the current folder, and runs it on an emulated Cortex-M4.
# On Debian it needs gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
set -e
here=$(dirname "$0")
"${PYTHON:-python}" "$here/export_detector.py"
arm-none-eabi-gcc -std=c99 -O2 -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard -nostartfiles \
  --specs=nano.specs -Wl,--gc-sections -T "$here/board.ld" -I. "$here/monitor.c" "$here/board.c" \
  -lm -o monitor.elf
qemu-system-arm -M mps2-an386 -display none -nic none -semihosting -kernel monitor.elf
