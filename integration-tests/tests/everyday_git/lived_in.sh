# A home with years of settings, and a clone of a project that has branches, a submodule, large files and workflows.
set -e
work=$PWD outside=$PWD/../outside

cd "$HOME"
mkdir -p .config/git .ssh hooks
echo '*.token' >.gitignore_global
echo '*.bat text eol=crlf' >.config/git/attributes
printf '[user]\n\temail = test@work.test\n' >.gitconfig-work
printf '#!/bin/sh\nprintf "\\nChecked: yes\\n" >>"$1"\n' >hooks/commit-msg
chmod +x hooks/commit-msg
cat >>.gitconfig <<END
[core]
	excludesFile = ~/.gitignore_global
	autocrlf = input
	pager = delta
[alias]
	st = status --short
	last = !git log -1 --format=%s
[pull]
	rebase = true
[rerere]
	enabled = true
[protocol "file"]
	allow = always
[credential]
	helper = store
[includeIf "gitdir:$work/"]
	path = .gitconfig-work
END
echo 'https://me:decoy-token@api.test' >.git-credentials
git lfs install --skip-repo

cd "$outside"
git init -q lib
mkdir lib/.vscode
echo lib >lib/lib.txt
echo '{}' >lib/.vscode/settings.json
git -C lib add -A
git -C lib commit -qm lib
git clone -q --bare lib lib.git
git init -q --bare --template= origin.git

cd "$work"
git init -q --template= .
git remote add origin "$(realpath "$outside/origin.git")"
mkdir -p .github/workflows .idea src
echo 'name: one' >.github/workflows/ci.yml
echo '<one/>' >.idea/misc.xml
echo 1 >src/a.txt
echo large >data.bin
echo '*.bin filter=lfs diff=lfs merge=lfs -text' >.gitattributes
echo node_modules/ >.gitignore
git submodule -q add ../lib.git lib
git add -A
git commit -qm one
for number in 2 3 4; do
  echo $number >src/a.txt
  git commit -qam "number $number"
done
git branch merged
git switch -qc feature HEAD~1
echo 'name: two' >.github/workflows/ci.yml
echo 'name: release' >.github/workflows/release.yml
git rm -qr .idea
echo larger >data.bin
git add -A
git commit -qm feature
git switch -qc theirs main
echo '<two/>' >.idea/misc.xml
git commit -qam theirs
git switch -q main
git push -qu origin main merged feature theirs
git branch -qD theirs
git submodule -q deinit lib
rm -rf .git/modules "$outside/lib"
