//! A report as one page that needs no other file, and no script to be read.

mod card;
mod finding;
#[cfg(test)]
mod tests;
mod timelines;

use std::collections::BTreeSet;

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::card::{Card, Category};
use super::report::{ListedExemption, Report};
use crate::domain::model::{
    team::NO_TEAM,
    text::{counted, grouped, listed_up_to, visible},
    time::utc_date,
};

/// The worst are unfolded, as long as they are few.
const MAX_UNFOLDED: usize = 10;
/// The list of exemptions names so many buckets of each.
const MAX_COVERED: usize = 5;
/// Should an escape ever be missed, the page still cannot load or send anything.
const SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; form-action 'none'";

/// Among buckets of one kind, it keeps the report's order.
pub fn page(report: &Report, now: Timestamp) -> String {
    let mut cards: Vec<Card> = report.accounts.iter().map(Card::of_account).collect();
    cards.extend(report.buckets.iter().map(|it| Card::of_bucket(it, now)));
    // An account that cannot be listed may hide any number of buckets, so it comes before them all.
    cards.sort_by_key(|card| (!card.is_account, card.worst()));
    let is_unfolded = |place, card: &Card| {
        cards.len() == 1 || (place < MAX_UNFOLDED && card.worst() < Category::NoPolicy)
    };
    let time = now.strftime("%Y-%m-%d %H:%M UTC");
    let title = match &report.audit {
        Some((period, _)) => format!("audit of {period}, made {time}"),
        None => format!("report of {time}"),
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(SECURITY_POLICY);
                title { "bucketwatch " (title) }
                style { (PreEscaped(include_str!("page.css"))) }
                script { (PreEscaped("document.documentElement.className = 'loading'")) }
            }
            body {
                header {
                    p.brand { b { "bucketwatch" } " " (title) }
                    (overview(report))
                    div.tiles role="group" aria-label="Show only buckets that are" {
                        @for kind in Category::all() { (tile(kind, &cards)) }
                    }
                }
                (search(&cards))
                main {
                    div #buckets {
                        @for (place, card) in cards.iter().enumerate() { (card.render(is_unfolded(place, card))) }
                    }
                    button #more type="button" hidden { "Show more" }
                    (exemptions(&report.exemptions, now))
                }
                script { (PreEscaped(include_str!("filter.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}

fn overview(report: &Report) -> Markup {
    let unlisted = report.total.saturating_sub(report.buckets.len()) as u64;
    let exemptions = report.exemptions.len() as u64;
    let summary = match &report.audit {
        Some((_, summary)) => summary.clone(),
        None => report.summary(),
    };
    html! {
        h1 { (summary.trim_end_matches('.')) }
        @for skipped in &report.skipped { p.warning { (skipped.sentence()) } }
        @for sentence in report.basis.sentences() { p.quiet { (sentence) } }
        @for note in &report.notes { p.quiet.note { (with_code(note)) } }
        @if unlisted > 0 { p.quiet { "Not listed: " (counted(unlisted, "bucket")) " with no finding to show." } }
        @if exemptions > 0 { p.quiet { a href="#exemptions" { "See " (counted(exemptions, "exemption")) } } }
    }
}

/// A kind that no bucket has is news only if it is a severity.
fn tile(kind: Category, cards: &[Card]) -> Markup {
    let count = |is_account| {
        let cards = cards.iter().filter(|it| it.is_account == is_account);
        cards.filter(|it| it.kinds.contains(&kind)).count() as u64
    };
    let buckets = count(false);
    let accounts = count(true);
    html! {
        @if buckets + accounts > 0 || matches!(kind, Category::Finding(_)) {
            button.(kind.class()) type="button" aria-pressed="false" disabled[buckets + accounts == 0] {
                (kind.label()) " "
                span { b { (grouped(buckets)) } @if buckets == 1 { " bucket" } @else { " buckets" } }
                @if accounts > 0 { span { "and " (counted(accounts, "account")) } }
            }
        }
    }
}

/// Hidden until the script has run, since it does nothing without.
fn search(cards: &[Card]) -> Markup {
    let teams: BTreeSet<&str> = cards.iter().map(|card| card.team.as_str()).collect();
    html! {
        search hidden {
            input type="search" aria-label="Filter" placeholder="Name, or any word";
            select aria-label="Team" hidden[teams.iter().all(|team| *team == NO_TEAM)] {
                option value="" { "All teams" }
                @for team in teams { option value=(visible(team)) { (visible(team)) } }
            }
            output.quiet {}
        }
    }
}

fn exemptions(list: &[ListedExemption], now: Timestamp) -> Markup {
    html! {
        @if !list.is_empty() {
            section #exemptions {
                h2 { "Exemptions" }
                ul {
                    @for ListedExemption { terms, buckets } in list {
                        li {
                            p { (terms.whole_reason()) }
                            p.quiet {
                                b {
                                    (terms.end())
                                    @if terms.until.is_some_and(|last_day| last_day < utc_date(now)) { ", expired" }
                                }
                                " · hides " (terms.hidden()) " · covers " (covered(buckets))
                            }
                        }
                    }
                }
            }
        }
    }
}

fn covered(buckets: &BTreeSet<String>) -> String {
    if buckets.is_empty() {
        return "no bucket of this report".to_owned();
    }
    visible(&listed_up_to(buckets, MAX_COVERED)).into_owned()
}

fn with_code(sentence: &str) -> Markup {
    html! {
        @for (place, part) in sentence.split('`').enumerate() { @if place % 2 == 1 { code { (part) } } @else { (part) } }
    }
}
