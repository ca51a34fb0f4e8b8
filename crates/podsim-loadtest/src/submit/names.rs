//! Names that people can say.

const ADJECTIVES: &str = "able amber ample bold brave bright brisk calm clear cool crisp daring \
    deep eager early fair fast fine firm fleet fond free fresh gentle glad grand green happy hardy \
    jolly keen kind light lively loyal lucky mellow merry mighty mild neat nimble noble plain proud \
    quick quiet rapid ready royal sharp sleek smart smooth solid steady stout sunny swift tidy vivid \
    warm wise witty";
const ANIMALS: &str = "badger bat bear beaver bison camel carp cobra colt crab crane crow deer \
    dingo dove duck eagle eel egret elk falcon ferret finch fox gecko goat goose gull hare hawk \
    heron ibex ibis koala lark lemur llama lynx marten mole moose moth newt otter owl panda pike \
    puma quail raven robin seal shrew sloth stoat stork swan tapir tiger toad trout wolf wren yak";

/// `loadtest-brisk-otter` and the like. A number follows once free pairs are hard to find.
pub(super) fn free_name(is_taken: impl Fn(&str) -> bool) -> String {
    let pick = |words: &'static str| fastrand::choice(words.split(' ').collect::<Vec<_>>());
    let mut attempt = 0;
    loop {
        let words =
            [Some("loadtest"), pick(ADJECTIVES), pick(ANIMALS)].map(Option::unwrap_or_default);
        let number = if attempt < 100 { String::new() } else { format!("-{attempt}") };
        let name = words.join("-") + &number;
        if !is_taken(&name) {
            return name;
        }
        attempt += 1;
    }
}
