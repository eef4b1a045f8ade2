use crate::project::{Export, Project, assert_contains, message, metrics};

const NVPTX: &str = "poly-cuda-nvptx64-nvidia-cuda-sm_80";

#[track_caller]
fn assert_near<const N: usize>(export: &Export, name: &str, names: [&str; N], expected: [u64; N]) {
    for (found, expected) in metrics(export.routine(name), names).into_iter().zip(expected) {
        assert!(
            found.is_some_and(|found| found.abs_diff(expected) * 1000 <= expected),
            "{name} has {found:?}, not {expected}"
        );
    }
}

#[test]
fn flops_are_counted_from_ir() {
    let project = Project::of("gpu/flops-ir");
    let (ir, records) = (format!("{NVPTX}.ll"), format!("{NVPTX}.opt.yaml"));
    for inputs in [&[ir.as_str()][..], &[&ir, &records], &["poly-hip-amdgcn-amd-amdhsa-gfx90a.ll"]]
    {
        let export = project.export(inputs);
        let own = ["entry_count", "flops", "fp_bytes"];
        assert_near(&export, "horner", own, [1950, 39_700, 158_800]);
        assert_near(&export, "eval", own, [1000, 250, 16_000]);
        assert_near(&export, "tail", own, [200, 200, 1600]);
        assert_near(&export, "eval", ["flops_inclusive", "flops_weighted"], [35_878, 3500]);
        assert_near(&export, "tail", ["flops_inclusive"], [4272]);
        assert_eq!(
            ["eval", "horner"].map(|name| &export.routine(name)["kind"]),
            ["kernel", "function"]
        );
        assert_eq!(export.routine("horner")["metrics"]["flops_per_byte"]["value"], 0.25);
    }
}

#[test]
fn the_page_has_flops_by_type_and_line_and_says_who_counted() {
    let project = Project::of("gpu/flops-ir");
    let ir = format!("{NVPTX}.ll");
    project.build(&[&ir]);
    let export = project.export(&[&ir]);
    let page = project.select(export.page("horner"), "main").concat();
    ["double≈ 39,700", "line 19≈ 39,700", "Counted by perfsite"]
        .into_iter()
        .for_each(|text| assert_contains(&page, text));
    assert_contains(
        &project.select(export.page("tail"), ".flame a:has(.guess) title")[0],
        "horner: ≈ 4,072",
    );
    assert!(!project.publishes("share evenly"));
    assert_contains(project.select("kernels.html", "svg.chart text").concat(), "eval");
}

#[test]
fn a_function_without_a_profile_is_unknown() {
    for (case, input) in [
        ("flops-ir", "poly-hip-amdgcn-amd-amdhsa-gfx1100.ll"),
        ("flops-patch", "poly-hip-amdgcn-amd-amdhsa-gfx1100.opt.yaml"),
    ] {
        let project = Project::of(&format!("gpu/{case}"));
        project.build(&[input]);
        let export = project.export(&[input]);
        assert_eq!(
            metrics(
                export.routine("horner"),
                ["flops", "flops_inclusive", "ProfileFloatingPointOpCount"]
            ),
            [None; 3]
        );
        assert_eq!(export.routine("eval")["metrics"]["flops_inclusive"]["quality"], "at_least");
        assert_contains(project.select(export.page("horner"), "tr").concat(), "Own FLOPsunknown");
    }
    let project = Project::new();
    project.write(
        "a.ll",
        "target triple = \"nvptx64-nvidia-cuda\"\ndefine ptx_kernel void @k() {\n  ret void\n}\n",
    );
    project.write(
        "host.ll",
        "target triple = \"x86_64-pc-linux-gnu\"\ndefine void @f() {\n  ret void\n}\n",
    );
    let export = project.export(&[]);
    assert_eq!(export.all("inputs").len(), 1);
    assert_contains(message(&export.all("problems")[0]), "-fprofile-use");
}

#[test]
fn the_patchs_figures_stand_in_where_there_is_no_ir() {
    let project = Project::of("gpu/flops-patch");
    let records = format!("{NVPTX}.opt.yaml");
    for inputs in [&[records.as_str()][..], &["sm_80.log"], &[&records, "sm_80.log"]] {
        let export = project.export(inputs);
        let names = ["ProfileFloatingPointOpCount", "flops", "fp_bytes"];
        for (name, [flops, bytes]) in
            [("horner", [39_702, 158_808]), ("eval", [3500, 16_000]), ("tail", [200, 1600])]
        {
            assert_eq!(metrics(export.routine(name), names), [flops, flops, bytes].map(Some));
        }
        project.build(inputs);
        let page = project.select(export.page("eval"), "main").concat();
        ["Counted by LLVM PR 110586", "share evenly", "double3,500"]
            .into_iter()
            .for_each(|text| assert_contains(&page, text));
    }
    let ir = std::fs::read(crate::project::fixture(&format!("gpu/flops-ir/{NVPTX}.ll"))).unwrap();
    let both = project.write("poly.ll", ir).export(&[&records, "poly.ll"]);
    assert_eq!(
        metrics(both.routine("eval"), ["flops", "ProfileFloatingPointOpCount"]),
        [Some(250), Some(3500)]
    );

    let early = Project::of("gpu/flops-patch-early").export(&[]);
    for (name, flops) in [("horner", 39_702), ("eval", 250), ("tail", 200)] {
        assert_eq!(
            metrics(early.routine(name), ["FloatingPointOpProfileCount", "flops", "fp_bytes"]),
            [Some(flops), Some(flops), None]
        );
    }
}

#[test]
fn a_switch_is_weighed_by_its_cases() {
    let ir = r#"target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(i32 %c, <2 x float> %x) !prof !0 {
entry:
  switch i32 %c, label %done [
    i32 1, label %"first case"
    i32 2, label %second
  ], !prof !1
"first case":
  %a = fadd <2 x float> %x, %x
  br label %done
second:                                           ; preds = %entry
  %b = call double @llvm.fma.f64(double 1.0, double 1.0, double 1.0)
  br label %done
done:
  ret void
}
!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", !"expected", i32 1073741824, i32 -2147483648, i32 1073741824}
"#;
    // 500 additions of two lanes, and 250 fused multiply-adds.
    assert_eq!(
        metrics(
            Project::new().write("k.ll", ir).export(&[]).routine("k"),
            ["flops", "flops_weighted"]
        ),
        [Some(1500), Some(1000)]
    );
}

#[test]
fn the_only_caller_of_a_recursive_function_gets_all_its_flops() {
    let ir = r#"target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(float %x) !prof !0 {
  call void @again(float %x, i1 true)
  ret void
}
define void @again(float %x, i1 %more) !prof !1 {
entry:
  %a = fadd float %x, %x
  br i1 %more, label %deeper, label %done, !prof !2
deeper:
  call void @again(float %a, i1 %more)
  br label %done
done:
  ret void
}
!0 = !{!"function_entry_count", i64 100}
!1 = !{!"function_entry_count", i64 1000}
!2 = !{!"branch_weights", i32 900, i32 100}
"#;
    let export = Project::new().write("k.ll", ir).export(&[]);
    assert_eq!(metrics(export.routine("k"), ["flops_inclusive"]), [Some(1000)]);
}

#[test]
fn a_static_kernel_is_one_kernel_in_builds_with_other_flags() {
    let project = Project::new();
    for hash in ["3d018d7847009121", "8929f87245c586bf"] {
        let kernel =
            format!("define amdgpu_kernel void @_ZL4privPf.intern.{hash}() {{\n  ret void\n}}\n");
        project.write(
            format!("{hash}/k.ll"),
            format!("target triple = \"amdgcn-amd-amdhsa\"\n{kernel}"),
        );
    }
    assert_eq!(project.export(&[]).routine("priv")["symbol"], "_ZL4privPf");
}

#[test]
fn calls_are_counted_from_the_profile() {
    let project = Project::of("gpu/flops-ir");
    let ir = format!("{NVPTX}.ll");
    project.build(&[&ir]);
    let export = project.export(&[&ir]);
    for (kernel, calls) in [("eval", "≈ 1,750"), ("tail", "≈ 200")] {
        let rows = project.select(export.page(kernel), "tr");
        assert_contains(rows.iter().find(|row| row.starts_with("hornercalled")).unwrap(), calls);
    }
}
