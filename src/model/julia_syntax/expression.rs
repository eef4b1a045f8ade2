//! The expressions of typed IR.

/// The callee and the arguments of `f(x)`, `(f)(x)`, `(x + y)` or `-x`.
pub fn call(expression: &str) -> Option<(&str, &str)> {
    if let Some(rest) = expression.strip_prefix('(') {
        let (inside, after) = rest.split_at(find_outside_brackets(rest, |byte| byte == b')')?);
        if let Some(arguments) = after.strip_prefix(")(") {
            return Some((inside, until_close(arguments)));
        }
        let is_tuple = find_outside_brackets(inside, |byte| byte == b',').is_some();
        // A range is the one operator that is printed without spaces.
        let is_range = inside.starts_with(|first: char| first == '%' || first.is_alphanumeric())
            && !inside.contains([' ', '('])
            && inside.split(':').count() > 1
            && !inside.contains("::")
            && !inside.contains(".:");
        if is_range {
            return Some((":", inside));
        }
        let operator =
            inside[find_outside_brackets(inside, |byte| byte == b' ')? + 1..].split(' ').next()?;
        return (!is_tuple && operator != "=" && operator != "where").then_some((operator, inside));
    }
    if let [b'-' | b'+' | b'!' | b'~', b'%' | b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] =
        expression.as_bytes()
    {
        return Some((&expression[..1], expression[1..].split("::").next()?))
            .filter(|(_, operand)| !operand.starts_with("Inf"));
    }
    // The bracket of `Base.:(==)` is part of the name.
    let name_end = match expression.split_once(":(") {
        Some((module, rest)) if module.ends_with('.') && !module.contains(['(', ' ']) => {
            module.len() + 3 + find_outside_brackets(rest, |byte| byte == b')')?
        }
        _ => 0,
    };
    let end = name_end
        + find_outside_brackets(&expression[name_end..], |byte| matches!(byte, b'(' | b' '))?;
    let (callee, arguments) = (&expression[..end], expression[end..].strip_prefix('(')?);
    let is_call = !callee.contains("::") && !["%new", "%splatnew", "$", ":"].contains(&callee);
    is_call.then(|| (callee, until_close(arguments)))
}

fn until_close(arguments: &str) -> &str {
    &arguments[..find_outside_brackets(arguments, |byte| byte == b')').unwrap_or(arguments.len())]
}

/// `x` and `T` of `x::T`.
pub fn split_type(text: &str) -> (&str, Option<&str>) {
    let found = outside_brackets(text).find(|&at| text.as_bytes()[at..].starts_with(b"::"));
    found.map_or((text, None), |at| (&text[..at], Some(&text[at + 2..])))
}

/// The operands of a call of `callee`, whether they are written `a, b`, `a + b` or `a:b`.
pub fn operands<'t>(callee: &str, arguments: &'t str) -> Vec<&'t str> {
    let is_separator = |byte| matches!(byte, b',' | b' ') || byte == b':' && callee == ":";
    let ends = outside_brackets(arguments).filter(|&at| is_separator(arguments.as_bytes()[at]));
    let (mut parts, mut start) = (Vec::new(), 0);
    for end in ends.chain([arguments.len()]) {
        parts.push(&arguments[start..end]);
        start = end + 1;
    }
    let is_operator = |part: &str| part == callee && !part.starts_with('%');
    parts.retain(|part| !part.is_empty() && !is_operator(part));
    parts
}

fn find_outside_brackets(text: &str, is_wanted: impl Fn(u8) -> bool) -> Option<usize> {
    outside_brackets(text).find(|&at| is_wanted(text.as_bytes()[at]))
}

/// The positions that are in no bracket and no string, with those of the outermost opening brackets.
fn outside_brackets(text: &str) -> impl Iterator<Item = usize> {
    let (mut depth, mut in_string, mut is_escaped) = (0u32, false, false);
    let bytes = text.as_bytes();
    (0..bytes.len()).filter(move |&at| {
        let is_character = at > 0 && bytes[at - 1] == b'\'' && bytes.get(at + 1) == Some(&b'\'');
        match bytes[at] {
            _ if is_escaped || is_character && !in_string => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            byte => {
                let is_outside = depth == 0;
                match byte {
                    b'(' | b'{' | b'[' => depth += 1,
                    b')' | b'}' | b']' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                return is_outside;
            }
        }
        false
    })
}
