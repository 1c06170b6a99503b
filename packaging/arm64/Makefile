TARGET := aarch64-unknown-linux-gnu
include packaging/function.mk
