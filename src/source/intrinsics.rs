//! The names by which a program asks for vector instructions itself.

use std::sync::LazyLock;

use regex::Regex;

use super::code::Code;
use super::{SourceFile, words};
use crate::model::Place;
use crate::support::text::pattern;

/// A name's ending tells x86's vector operations from the scalar ones, such as `_mm_pause`. NEON's
/// names look like any others, so its common operations are listed.
static INTRINSIC: LazyLock<Regex> = LazyLock::new(|| {
    let x86 = r"_mm(256|512)?_\w+_(ps|pd|ph|pbh|ep[iu]\d+x?|si(128|256|512))(_mask)?";
    let operation = "(ld|st)[1-4]|add|sub|mul|div|ml[as]|fm[as]|dot|dup|mov|and|orr|eor|bsl|tbl|ext\
        |c(eq|[gl][et])|max|min|ab[sd]|sh[lr]|cvt|sqrt|cnt|zip[12]?|uzp[12]?";
    let neon = format!(r"v[qprh]?({operation})[lnwv]?q?(_[a-z]+)*(_[supf](8|16|32|64))+(_x[234])?");
    let sve = format!(r"sv({operation})(_[supf](8|16|32|64)(_[mxz])?|_[mxz])|sv(ld|st)1");
    let others = r"__riscv_v[a-z]\w+|wasm_(v128|[iuf]\d+x\d+)_\w+";
    pattern(&format!(r"(?-u)\b({x86}|{neon}|{sve}|{others})\b"))
});
/// Much faster to look for in a large file.
static PART_OF_INTRINSIC: LazyLock<Regex> =
    LazyLock::new(|| pattern("_mm|_[supf](8|16|32|64)|sv(ld|st)1|__riscv_v|wasm_"));
static TYPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b__m(128|256|512)|\b(b?float|u?int|poly)\d+x\d+(x\d)?_t\b"));

/// `name` has no scope.
pub fn is_vector_intrinsic(name: &str) -> bool {
    INTRINSIC.find(name).is_some_and(|found| found.len() == name.len())
}

/// Whether a statement, as GCC prints it, names the type of an intrinsic.
pub fn is_vector_type(statement: &str) -> bool {
    TYPE.is_match(statement)
}

/// Whether a compiler's intrinsics are defined there. A few of those are scalar.
pub fn is_intrinsics_file(path: &str) -> bool {
    ["intrin.h", "arm_neon.h", "arm_sve.h"].iter().any(|end| path.ends_with(end))
        || ["core_arch", "core_simd"].iter().any(|folder| words(path).any(|it| it == *folder))
}

impl SourceFile {
    pub fn has_vector_intrinsic_at(&self, place: Place) -> bool {
        let rest = self.offset_of(place).zip(self.line_range(place.line));
        rest.is_some_and(|(offset, line)| {
            words(&self.text(offset..line.end)).next().is_some_and(is_vector_intrinsic)
        })
    }

    /// Whether the lines around a place name one, be it in a comment. This takes no parsing.
    pub fn names_vector_intrinsic_near(&self, place: Place) -> bool {
        let piece = self.offset_of(place).and_then(|offset| self.piece_around(offset));
        piece.is_some_and(|piece| {
            let text = || self.text(piece.bytes.clone());
            *piece.names_vector_intrinsic.get_or_init(|| names_vector_intrinsic(&text()))
        })
    }
}

fn names_vector_intrinsic(text: &str) -> bool {
    PART_OF_INTRINSIC.find_iter(text).any(|part| {
        let is_outside_word = |letter: char| !letter.is_alphanumeric() && letter != '_';
        let before = text[..part.start()].rsplit(is_outside_word).next().unwrap_or_default();
        words(&text[part.start() - before.len()..]).next().is_some_and(is_vector_intrinsic)
    })
}

impl Code<'_> {
    pub fn calls_vector_intrinsic(&self) -> bool {
        let mut names = self.nodes().filter(|node| node.kind() == "identifier");
        names.any(|name| is_vector_intrinsic(&self.source.text(name.byte_range())))
    }
}

#[cfg(test)]
mod tests {
    use super::is_vector_intrinsic;

    #[test]
    fn scalar_intrinsics_and_similar_names_are_not_vector_code() {
        let vector = "_mm_add_ps _mm256_loadu_si256 _mm512_cmpeq_epi8_mask _mm_set1_epi64x \
            vld1q_f32 vfmaq_laneq_f32 vcvtq_f32_s32 vqaddq_u8 svadd_f32_x svld1 wasm_f32x4_add";
        let scalar =
            "_mm_pause _mm_prefetch _mm_crc32_u64 _mm_add_ss _mm_cvtsd_si32 visit_u64 value_f32";
        vector.split(' ').for_each(|name| assert!(is_vector_intrinsic(name), "{name}"));
        scalar.split(' ').for_each(|name| assert!(!is_vector_intrinsic(name), "{name}"));
    }
}
