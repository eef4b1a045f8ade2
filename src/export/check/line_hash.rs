//! `primaryLocationLineHash`, the only fingerprint that GitHub's code scanning uses. Its upload
//! action computes the same value, and warns of any other.

use foldhash::HashMap;

/// How much of the text, from the start of a line, goes into its hash.
const WINDOW: usize = 100;
const BASE: u64 = 37;
const END_OF_FILE: u16 = u16::MAX;

/// Each line's hash, and which of the lines with that hash it is, from 1.
pub struct LineHashes(Vec<(u64, u32)>);

impl LineHashes {
    pub fn of(text: &str) -> Self {
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace([' ', '\t'], "");
        // The action is in JavaScript, whose characters are UTF-16's units.
        let units: Vec<u16> = text.encode_utf16().chain([END_OF_FILE]).collect();
        let starts = (0..units.len()).filter(|&at| at == 0 || units[at - 1] == u16::from(b'\n'));
        let mut seen: HashMap<u64, u32> = HashMap::default();
        let hashes = starts.map(|start| {
            let window = units[start..].iter().chain(std::iter::repeat(&0)).take(WINDOW);
            let hash =
                window.fold(0u64, |hash, &unit| hash.wrapping_mul(BASE).wrapping_add(unit.into()));
            (hash, *seen.entry(hash).and_modify(|count| *count += 1).or_insert(1))
        });
        LineHashes(hashes.collect())
    }

    /// `line` counts from 1.
    pub fn at(&self, line: u32) -> Option<String> {
        let (hash, nth) = self.0.get((line as usize).checked_sub(1)?)?;
        Some(format!("{hash:x}:{nth}"))
    }
}

#[cfg(test)]
mod tests {
    use super::LineHashes;

    /// The expected values are from the tests of github/codeql-action.
    #[test]
    fn hashes_are_githubs() {
        let repeated = "Lorem ipsum dolor sit amet.\n".repeat(10);
        for (text, line, hash) in [
            ("", 1, "c129715d7a2bc9a3:1"),
            (" a\nb\n  \t\tc\n d", 2, "54703d4cd895b18:1"),
            (" hello; \t\nworld!!!\r\n\n\r  \t\tGreetings\r End\r\n", 4, "e20e36e16fcb0cc8:1"),
            (&repeated, 6, "a7f2ff13bc495cf2:6"),
            (&repeated, 7, "a7f2ff1481e87703:1"),
        ] {
            assert_eq!(LineHashes::of(text).at(line).unwrap(), hash);
        }
        assert_eq!([0, 2].map(|line| LineHashes::of("a").at(line)), [None, None]);
    }
}
