//! What the files that commands write may replace, and that they stay out of the data.

use super::*;

/// Each ends with the option that names a file.
const COMMANDS: [&str; 2] = [
    "explain --text parcel --svg",
    "train clean.csv --epochs 1 --dim 16 --report",
];

#[test]
fn only_a_file_of_its_own_kind_or_an_empty_one_is_replaced() {
    let desk = Desk::new();
    desk.write(
        "theirs.svg",
        r#"<svg xmlns="http://www.w3.org/2000/svg"><title>A logo</title></svg>"#,
    );
    desk.write(
        "theirs.html",
        "<!doctype html>\n<title>Training report</title>",
    );
    let ours = ["ours.svg", "ours.html"];
    for (command, name) in COMMANDS.into_iter().zip(ours) {
        desk.write(name, "");
        for _ in 0..2 {
            desk.run(&format!("{command} {name}")).succeeded();
        }
        // Such as scraped pages.
        desk.write(&format!("{name}.csv"), format!("text\n{}", desk.read(name)));
    }
    for (command, own) in COMMANDS.into_iter().zip(ours) {
        let others = [
            "clean.csv",
            "theirs.svg",
            "theirs.html",
            "ours.svg.csv",
            "ours.html.csv",
        ];
        for name in others.into_iter().chain(ours).filter(|it| *it != own) {
            let (content, files) = (desk.read(name), desk.files_in("."));
            let option = command.rsplit(' ').next().unwrap();
            let ran = desk.run(&format!("{command} {name}")).refused(&[
                name,
                option,
                "would be replaced",
            ]);
            assert_eq!(ran.notes.lines().count(), 1, "work was done: {ran:?}");
            assert_eq!((desk.read(name), desk.files_in(".")), (content, files));
        }
        for path in [".", "no/such/folder"] {
            let ran = desk
                .run(&format!("{command} {path}"))
                .refused(&["cannot be written"]);
            assert_eq!(ran.notes.lines().count(), 1, "work was done: {ran:?}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_link_counts_as_what_it_leads_to() {
    for command in COMMANDS {
        let desk = Desk::new();
        let data = desk.read("clean.csv");
        desk.write("empty", "");
        for target in ["clean.csv", "empty", "nothing"] {
            std::os::unix::fs::symlink(target, desk.path(&format!("to-{target}"))).unwrap();
        }
        desk.run(&format!("{command} to-clean.csv"))
            .refused(&["would be replaced"]);
        desk.run(&format!("{command} to-nothing"))
            .refused(&["link to nothing"]);
        desk.run(&format!("{command} to-empty")).succeeded();
        assert!(desk.read("empty").starts_with('<') && desk.path("to-empty").is_symlink());
        assert_eq!(desk.read("clean.csv"), data);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn standard_output_gets_the_file_alone_and_loses_nothing() {
    for (command, end) in COMMANDS.into_iter().zip(["</svg>\n", "</html>\n"]) {
        let (desk, line) = (Desk::new(), format!("{command} /dev/stdout"));
        let piped = desk.run(&line).succeeded().results;
        assert!(piped.starts_with('<') && piped.ends_with(end));

        desk.write("log", "earlier\n");
        let log = fs::File::options().append(true).open(desk.path("log"));
        Ran::from(desk.command(&line).stdout(log.unwrap()).output().unwrap()).succeeded();
        // A report names its run's folder and time.
        let lasting = |text: String| {
            let varies = |line: &&str| line.contains("clean-model") || line.contains("was kept");
            String::from_iter(text.split_inclusive('\n').filter(|it| !varies(it)))
        };
        assert_eq!(
            lasting(desk.read("log")),
            lasting(format!("earlier\n{piped}"))
        );

        let ran = desk.run(&format!("{command} /dev/null")).succeeded();
        assert!(!ran.results.is_empty());
    }
}

/// With the class folders `reviews/good` and `reviews/bad`.
fn with_reviews() -> Desk {
    let desk = Desk::new();
    for (class, text) in [("good", "a fine film"), ("bad", "a dull film")] {
        (0..4).for_each(|it| desk.write(&format!("reviews/{class}/{it}.txt"), text));
    }
    desk
}

#[test]
fn the_usual_folder_is_beside_data_that_holds_the_working_folder() {
    let desk = with_reviews();
    for (within, data, model) in [
        ("reviews", ".", "reviews-model"),
        ("reviews/good", "..", "reviews-model-2"),
        ("reviews", "../reviews", "reviews-model-3"),
    ] {
        let mut command = desk.command(&format!("train {data} --epochs 1 {SMALL}"));
        Ran::from(command.current_dir(desk.path(within)).output().unwrap()).succeeded();
        assert_eq!(desk.config(model)["labels"], json!(["bad", "good"]));
        assert!(desk.path(&format!("{model}.report.html")).exists());
        assert_eq!(desk.files_in("reviews"), ["bad", "good"]);
        assert_eq!(desk.files_in("reviews/good").len(), 4);
    }
}

#[test]
fn nothing_is_written_into_a_data_folder() {
    let desk = with_reviews();
    let mut refused = vec![
        ("reviews --out reviews", "--out"),
        ("reviews --out reviews/runs/first", "--out"),
        ("reviews/ --out ./reviews/good/../model/", "--out"),
        ("clean.csv --test reviews --out reviews/model", "--out"),
        ("reviews --report reviews/report.html", "--report"),
        ("reviews --report reviews/good/report.html", "--report"),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("reviews", desk.path("link")).unwrap();
        fs::create_dir(desk.path("linked")).unwrap();
        std::os::unix::fs::symlink("../reviews/good", desk.path("linked/good")).unwrap();
        refused.extend([
            ("reviews --out link/model", "--out"),
            ("linked --out reviews/good/model", "--out"),
        ]);
    }
    refused.push(("reviews --out reviews/good", "--out"));
    for (arguments, option) in refused {
        desk.run(&format!("train {arguments}"))
            .refused(&["inside the data folder", option]);
        assert_eq!(desk.files_in("reviews"), ["bad", "good"]);
        assert_eq!(desk.files_in("reviews/good").len(), 4);
    }
}
