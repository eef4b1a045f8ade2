//! Whether a statement of typed IR is a dynamic call. Julia 1.12 labels each call. 1.10 labels
//! only `invoke`, so there any other call is dynamic unless it names a builtin or an intrinsic.

use foldhash::{HashMap, HashSet};

use crate::model::Mark;

/// The builtins that dispatch.
const DISPATCHING: [&str; 7] = [
    "kwcall",
    "_apply_iterate",
    "_call_latest",
    "_call_in_world",
    "_call_in_world_total",
    "invoke",
    "invokelatest",
];
/// Builtins and intrinsics that may be printed without the `Core.` prefix.
const BUILTINS: &str = "=== <: isa typeof typeassert throw tuple getfield setfield! swapfield! modifyfield! replacefield! \
    setfieldonce! fieldtype nfields isdefined applicable getglobal setglobal! arrayref const_arrayref arrayset arraysize \
    arraylen memoryref memoryrefnew memoryrefget memoryrefset! memoryrefoffset memoryref_isassigned bitcast pointerref \
    pointerset add_ptr sub_ptr sitofp uitofp fptosi fptoui fptrunc fpext fpiseq have_fma llvmcall cglobal donotdelete \
    compilerbarrier _expr atomic_fence atomic_pointerref atomic_pointerset atomic_pointerswap atomic_pointermodify \
    atomic_pointerreplace";
const INTRINSIC_ENDINGS: [&str; 5] = ["_int", "_float", "_llvm", "_float_fast", "_llvm_fast"];

/// Remembers enough about earlier statements to recognise the fallback call of a union split.
#[derive(Default)]
pub struct Statements<'t> {
    /// `%2` and `Main.two`, from `%2 = Main.two::typeof(two)`.
    aliases: HashMap<&'t str, &'t str>,
    /// The values that were tested with `isa`, and the functions that were invoked.
    tested: HashSet<&'t str>,
    invoked: HashSet<&'t str>,
    /// Values whose type is no union. A call on one that returns `Any` may reach any method.
    unbounded: HashSet<&'t str>,
}

impl<'t> Statements<'t> {
    pub fn classify(&mut self, statement: &'t str) -> Option<Mark> {
        let (value, expression) = match statement.split_once(" = ") {
            Some((value, rest)) if value.starts_with('%') && !value.contains('(') => {
                (value.trim(), rest.trim_start())
            }
            _ => ("", statement),
        };
        if !expression.contains("::Union{") {
            self.unbounded.insert(value);
        }
        let dynamic = Some(if expression.ends_with("::Union{}") {
            Mark::DynamicThrow
        } else {
            Mark::Dynamic
        });
        let (label, labelled) = expression.split_once(' ').unwrap_or_default();
        match label {
            "dynamic" if !labelled.starts_with("invoke ") => return dynamic,
            "dynamic" | "builtin" | "intrinsic" => return None,
            "invoke" => {
                let callee = call(labelled).map(|(callee, _)| self.resolve(callee));
                self.invoked.extend(callee);
                return None;
            }
            _ if expression.starts_with("%new(Core.Box") => return Some(Mark::Capture),
            _ => {}
        }
        let Some((callee, arguments)) =
            call(if label == "unknown" { labelled } else { expression })
        else {
            self.aliases.extend(expression.split_once("::").map(|(name, _)| (value, name)));
            return None;
        };
        let callee = self.resolve(callee);
        let (module, name) = callee.rsplit_once('.').unwrap_or(("", callee));
        let name = name.trim_start_matches([':', '(']).trim_end_matches(')');
        let mut operands = arguments.split([',', ' ']);
        if name == "isa" {
            self.tested.extend(operands.next());
        }
        let is_intrinsic =
            matches!(module, "" | "Base" | "Base.Math" | "Base.FastMath" | "Base.Checked")
                && INTRINSIC_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let is_builtin = module.starts_with("Core")
            || is_intrinsic
            || BUILTINS.split(' ').any(|builtin| builtin == name);
        match is_builtin && !DISPATCHING.contains(&name) {
            true => None,
            false
                if self.invoked.contains(callee)
                    && operands.any(|operand| {
                        self.tested.contains(operand)
                            && !(self.unbounded.contains(operand) && expression.ends_with("::Any"))
                    }) =>
            {
                Some(Mark::Fallback)
            }
            false => dynamic,
        }
    }

    fn resolve(&self, callee: &'t str) -> &'t str {
        self.aliases.get(callee).copied().unwrap_or(callee)
    }
}

/// The callee and the arguments of `f(x)`, `(f)(x)`, `(x + y)` or `-x`.
fn call(expression: &str) -> Option<(&str, &str)> {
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

/// The first wanted byte that is in no bracket and no string.
fn find_outside_brackets(text: &str, is_wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let (mut depth, mut in_string, mut is_escaped) = (0u32, false, false);
    let bytes = text.as_bytes();
    (0..bytes.len()).find(|&at| {
        let is_character = at > 0 && bytes[at - 1] == b'\'' && bytes.get(at + 1) == Some(&b'\'');
        match bytes[at] {
            _ if is_escaped || is_character && !in_string => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            byte if depth == 0 && is_wanted(byte) => return true,
            b'(' | b'{' | b'[' => depth += 1,
            b')' | b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        false
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unlabelled_call_is_dynamic_unless_it_is_a_builtin() {
        for (statement, is_dynamic) in [
            ("%3 = (%1 + %2)::Any", true),
            ("%3 = (%1 == ',')::Any", true),
            ("%3 = !%2::Any", true),
            ("%3 = (%1:10)::Any", true),
            ("%3 = Main.parse_int(%2)::Any", true),
            ("%3 = Base.:(var\"==\")(%1, 2)::Any", true),
            ("Base.setindex!(%1, \"a = (\", 1)::Any", true),
            ("%3 = Main.Point{Float64}(%1, %2)::Point{Float64}", true),
            ("%3 = (%1 === Main.nothing)::Bool", false),
            ("%3 = (%1 isa Main.Int)::Bool", false),
            ("%3 = Base.add_int(%1, 1)::Int64", false),
            ("%3 = Core.ifelse(%1, 1, 2)::Int64", false),
            ("%3 = Main.typeof(%1)::DataType", false),
            ("%3 = Main.two::typeof(two)", false),
            ("%3 = Main.:(==)::typeof(==)", false),
            ("%3 = (1, 2)::Tuple{Int64, Int64}", false),
            ("%3 = φ (#2 => %6, #4 => %11)::Any", false),
            ("%3 = $(Expr(:boundscheck, true))::Bool", false),
            ("%3 = \"dynamic f(x)\"::String", false),
            ("goto #3 if not %3", false),
            ("return (1, 2)", false),
        ] {
            assert_eq!(
                Statements::default().classify(statement),
                is_dynamic.then_some(Mark::Dynamic),
                "{statement}"
            );
        }
    }
}
