TARGET := x86_64-unknown-linux-gnu
include packaging/function.mk
