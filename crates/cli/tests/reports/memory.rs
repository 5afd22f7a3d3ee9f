//! `mem` and `mem layout` on programs that are recorded now. They run for a fixed time of CPU, over
//! data far larger or far smaller than a core's caches, so the machine's load changes no verdict.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::common::{Folder, needs, needs_program};

const RECORD: &str = "mem record --source inferred -q";

fn compiler(source: &str) -> &'static str {
    if source.ends_with(".c") { "gcc" } else { "g++" }
}

fn recorded(source: &str) -> Option<Folder> {
    let folder = Folder::new();
    let decodable = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
    let can_sample = || folder.hwtally(&format!("{RECORD} -- true")).code == Some(0);
    let ready = needs("x86-64 or aarch64, and leave to sample", decodable && can_sample());
    (ready && needs_program(compiler(source))).then_some(())?;
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reports/layouts");
    for name in [source, "ring.h"] {
        fs::copy(programs.join(name), folder.join(name)).unwrap();
    }
    folder.run(compiler(source), &format!("-O2 -g {source} -o program")).ok();
    folder.hwtally(&format!("{RECORD} -- ./program")).ok();
    Some(folder)
}

fn costliest_in(folder: &Folder) -> impl Fn(&str) -> Value + use<> {
    let report = folder.hwtally("mem report --format json").ok().json();
    move |function| {
        let mut all = report["summary"]["hot_accesses"].as_array().unwrap().iter();
        all.find(|it| it["function"] == function)
            .unwrap_or_else(|| panic!("no {function}: {}", report["summary"]))
            .clone()
    }
}

/// Has the compiler confirm the size of `Node` and its fields' offsets.
fn confirm(folder: &Folder, source: &str, text: &str, size: &Value, fields: &[(&Value, &Value)]) {
    let mut text =
        format!("#include <assert.h>\n{text}static_assert(sizeof(Node) == {size}, \"size\");\n");
    let unaddressable = ["dirty", "level", "seen", "Entity", "(anonymous union)"];
    for (name, offset) in
        fields.iter().filter(|(name, _)| unaddressable.iter().all(|it| *name != it))
    {
        text += &format!(
            "static_assert(offsetof(Node, {}) == {offset}, {name});\n",
            name.as_str().unwrap()
        );
    }
    fs::write(folder.join(source), &text).unwrap();
    let run = folder.run(compiler(source), &format!("-fsyntax-only -w {source}"));
    assert_eq!(run.code, Some(0), "{text}\n{}", run.stderr);
}

fn proposes_what_compiles(source: &str) -> Option<Folder> {
    let folder = recorded(source)?;
    let node = &folder.hwtally("mem layout Node --format json").ok().json()["types"][0];
    let text = fs::read_to_string(folder.join(source)).unwrap();
    let fields = node["fields"].as_array().unwrap().iter().map(|it| (&it["name"], &it["offset"]));
    confirm(&folder, source, &text, &node["size"], &Vec::from_iter(fields));

    let proposal = &node["proposal"];
    assert!(proposal["lines_after"].as_f64().is_some_and(|it| it < 1.5), "{node}");
    assert_eq!(proposal["lines_before"], 2);
    let (start, end) =
        (text.find("// layout: begin").unwrap(), text.find("// layout: end").unwrap());
    let declaration = proposal["declaration"].as_str().unwrap();
    let (order, offsets) =
        (proposal["order"].as_array().unwrap(), proposal["offsets"].as_array().unwrap());
    assert_eq!(order.len(), node["fields"].as_array().unwrap().len());
    let edited = [&text[..start], declaration, &text[end..]].concat();
    confirm(
        &folder,
        source,
        &edited,
        &proposal["size"],
        &Vec::from_iter(order.iter().zip(offsets)),
    );
    folder.hwtally("mem layout").ok().prints(declaration);
    Some(folder)
}

#[test]
fn a_walk_waits_for_its_link_and_gets_a_c_declaration_that_compiles() {
    let Some(folder) = proposes_what_compiles("awkward.c") else { return };
    let walk = costliest_in(&folder)("walk");
    let found = ["data", "pattern", "stall", "srcline"].map(|key| &walk[key]);
    assert_eq!(json!(found), json!(["Node.next", "chain", "latency", "awkward.c:26"]));
    assert!(
        walk["footprint"].as_u64().is_some_and(|it| (16 << 20..256 << 20).contains(&it)),
        "{walk}"
    );
    let summary = folder.hwtally("mem report --format json").ok().json();
    let mut data = summary["summary"]["data"].as_array().unwrap().iter().map(|row| &row["name"]);
    assert_eq!(data.find(|name| name.to_string().contains("Node.")).unwrap(), "Node.next");
    folder.hwtally("mem report --sort type,typeoff").ok().prints("struct Node +0x");
    let unsampled = folder.hwtally("mem layout Range --format json").ok().json();
    assert_eq!(
        json!([unsampled["types"][0]["size"], unsampled["types"][0]["proposal"]]),
        json!([16, null])
    );
    folder.hwtally("mem layout Nothing").exits(1).says("called Nothing");
}

#[test]
fn a_class_gets_a_declaration_that_compiles() {
    proposes_what_compiles("awkward.cpp");
}

#[test]
fn containers_are_named_and_stalls_told_from_computing() {
    let Some(folder) = recorded("containers.cpp") else { return };
    let costliest = costliest_in(&folder);
    for function in ["in_tree", "in_table"] {
        let access = costliest(function);
        let is_node = access["data"]
            .as_str()
            .is_some_and(|it| it.starts_with("std::") && it.contains("node."));
        assert!(is_node && access["pattern"] == "chain", "{access}");
    }
    let keys =
        |function| json!(["data", "stride", "stall"].map(|key| costliest(function)[key].clone()));
    assert_eq!(keys("by_columns"), json!(["matrix[]", 16384, "conflict"]));
    assert_eq!(keys("checksum"), json!(["small[]", null, null]));
}
