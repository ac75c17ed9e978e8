//! A Python environment for a workspace, which costs nothing until a command runs `python` or `pip`.

use std::{
    env, fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{reach::Reach, workspace::at};

const STAND_IN: &str = include_str!("python.sh");
const PROGRAMS: [&str; 4] = ["python", "python3", "pip", "pip3"];

/// Puts the environment first on `PATH`, and behind it the stand-ins that make it. Gives their folder, which no
/// command can change, or nothing on a machine without Python.
pub(super) fn offer(
    environment: &Path,
    pagu_home: &Path,
    variables: &mut Vec<(String, String)>,
) -> io::Result<Option<PathBuf>> {
    let path = variables.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone()).unwrap_or_default();
    let mut candidates = env::split_paths(&path).map(|bin| bin.join("python3"));
    let Some(python) = candidates.find(|python| python.is_absolute() && python.is_file()) else { return Ok(None) };
    let folder = pagu_home.join("sandbox/bin");
    write_stand_ins(&folder).map_err(|error| at(&folder, error))?;
    variables.retain(|(name, _)| name != "VIRTUAL_ENV");
    let added = [
        ("PATH", format!("{}/bin:{}:{path}", environment.display(), folder.display())),
        ("_PAGU_PYTHON", python.display().to_string()),
        ("_PAGU_PATH", path),
        ("_PAGU_VENV", environment.display().to_string()),
    ];
    variables.extend(added.map(|(name, value)| (name.into(), value)));
    Ok(Some(folder))
}

/// Activates the project's own environment, which a command may just have made, unless the owner activated another.
pub(super) fn with_projects_own(reach: &Reach, mut variables: Vec<(String, String)>) -> Vec<(String, String)> {
    let value = |wanted: &str| variables.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.clone());
    let tops = [&reach.roots[0]].into_iter().filter(|root| Some(*root) != reach.the_box.as_ref());
    let mut found = tops.flat_map(|top| [".venv", "venv"].map(|name| top.join(name)));
    let found = found.find(|folder| folder.join("pyvenv.cfg").is_file() && folder.join("bin/python").exists());
    if let Some(folder) = found.filter(|_| value("VIRTUAL_ENV").is_none()).map(|it| it.display().to_string()) {
        let path = format!("{folder}/bin:{}", value("PATH").unwrap_or_default());
        // An environment that uv made has no pip, so the stand-in answers, and must install there too.
        let added = [("PATH", path), ("VIRTUAL_ENV", folder.clone()), ("_PAGU_VENV", folder)];
        variables.extend(added.map(|(name, value)| (name.into(), value)));
    }
    variables
}

fn write_stand_ins(folder: &Path) -> io::Result<()> {
    for path in PROGRAMS.map(|name| folder.join(name)) {
        if fs::read(&path).ok().as_deref() != Some(STAND_IN.as_bytes()) {
            fs::create_dir_all(folder)?;
            let mut draft =
                tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempfile_in(folder)?;
            draft.write_all(STAND_IN.as_bytes())?;
            draft.into_temp_path().persist(path)?;
        }
    }
    Ok(())
}
