"""What a C header knows of a table's columns. It finds categories as the core's reader does."""

from itertools import chain

import numpy as np

from .._data.schema import Schema
from .c_steps import Source

# The core's spaces beyond ASCII.
_SPACES = "\xa0\u202f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200C)))


def describe(source: Source, schema: Schema) -> None:
    kinds = source.texts(schema.as_inputs())
    source.function(
        "const char *@input_kind(long column)",
        f"return column >= 0 && column < {len(schema.types)} ? {kinds}[column] : 0;",
        "What to give for a column: a number in which unit, or a category. NAN is a gap.",
    )
    if "category" in schema.types:
        _folded_hash(source, schema.folds | dict.fromkeys(_SPACES, ""))
        _category(source, schema)


def _folded_hash(source: Source, folds: dict[str, str]) -> None:
    pairs = source.texts(chain(*folds.items()))
    source.function(
        "unsigned long long @folded_hash(const char *text, const char *end)",
        f"""
        unsigned long long hash = (0xcbf29ce484222325ULL ^ 0xff) * 0x100000001b3ULL;
        const char *first = text + (*text == '-' && end - text > 1), *mark = first, *last;
        while (mark < end && *mark >= '0' && *mark <= '9') ++mark;
        last = mark + (mark < end && (*mark == '.' || *mark == ','));
        while (last < end && *last >= '0' && *last <= '9') ++last;
        if (mark > first && last == end) {{ /* a number loses its idle zeros */
          while (end > mark && (end[-1] == '0' || end - 1 == mark)) --end;
          while (text < mark - 1 && *text == '0') ++text;
        }}
        while (text < end) {{
          const char *fold = 0;
          unsigned char byte = (unsigned char)*text;
          for (long j = 0; byte >= 0xc0 && !fold && j < {2 * len(folds)}; j += 2) {{
            long k = 0;
            while ({pairs}[j][k] && {pairs}[j][k] == text[k]) ++k;
            if (!{pairs}[j][k]) fold = {pairs}[j + 1], text += k;
          }}
          for (; fold && *fold; ++fold) hash = (hash ^ (unsigned char)*fold) * 0x100000001b3ULL;
          if (fold) continue;
          ++text;
          if (byte >= 'A' && byte <= 'Z') byte += 32;
          if (byte != ' ' && (byte < 9 || byte > 13)) hash = (hash ^ byte) * 0x100000001b3ULL;
        }}
        return hash;""",
    )


def _category(source: Source, schema: Schema) -> None:
    keys = [schema.native.keys(j) for j in range(len(schema.types))]
    starts = source.wholes(np.cumsum([0, *map(len, keys)]))
    hashes = source.array("unsigned long long", [f"{key:#x}ULL" for key, _ in chain(*keys)])
    codes = source.wholes(np.nan_to_num([code for _, code in chain(*keys)], nan=-2))
    source.function(
        "@real @category(long column, const char *text)",
        f"""
        unsigned long long hash = 0xcbf29ce484222325ULL;
        const char *end = 0;
        if (!text) return (@real)NAN;
        if (column < 0 || column >= {len(keys)}) return -1;
        for (const char *at = text; *at; ++at) {{
          if (*at == ' ' || *at == 9 || *at == 10 || *at == 13) continue;
          if (!end) text = at;
          end = at + 1;
        }}
        if (!end) return (@real)NAN;
        for (const char *at = text; at < end; ++at)
          hash = (hash ^ (unsigned char)*at) * 0x100000001b3ULL;
        for (int tries = 0; tries < 2; ++tries, hash = @folded_hash(text, end)) {{
          long low = {starts}[column], high = {starts}[column + 1];
          while (low < high) {{
            const long middle = (low + high) / 2;
            if ({hashes}[middle] == hash)
              return {codes}[middle] < 0 ? (@real)NAN : (@real){codes}[middle];
            if ({hashes}[middle] < hash) low = middle + 1;
            else high = middle;
          }}
        }}
        return -1;""",
        "The input for a category in UTF-8, known or not. Without text it is a gap.",
    )
