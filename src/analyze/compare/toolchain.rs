use ustr::Ustr;
pub fn changes(
    _: super::side::Both<&crate::analyze::summary::Summary>,
    _: super::side::Both<Ustr>,
) -> Vec<crate::model::Phrase> {
    Vec::new()
}
