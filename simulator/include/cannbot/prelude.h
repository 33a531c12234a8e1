// Included before every source: the language's keywords, the launcher and the compiler's hooks.
#pragma once
#pragma GCC system_header

#define __global__
#define __aicore__
#define __host__
#define __host_aicore__
#define __vector__
#define __cube__
#define __mix__(cubes, vectors)
#define __schedmode__(mode)
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __sync_alias__
#define __kfc_workspace__
#define __forceinline__ inline
#define GM_ADDR uint8_t*

#include "cannbot/gate.h"
#include "cannbot/half.h"
#include "cannbot/hooks.h"
#include "cannbot/launch.h"
