.text
# The compiler expects the C library to supply these two.
.global memcpy
memcpy:
    cmpdi 5, 0
    beqlr
    addi 5, 5, -1
    lbzx 6, 4, 5
    stbx 6, 3, 5
    b memcpy

.global memset
memset:
    cmpdi 5, 0
    beqlr
    addi 5, 5, -1
    stbx 4, 3, 5
    b memset
