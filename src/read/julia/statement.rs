//! Whether a statement of typed IR is a dynamic call. Julia 1.12 labels each call. 1.10 labels
//! only `invoke`, so there any other call is dynamic unless it names a builtin or an intrinsic.

use foldhash::{HashMap, HashSet};

use crate::model::Mark;
use crate::model::julia_syntax::expression::call;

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
