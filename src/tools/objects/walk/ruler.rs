//! Distances between keys, so that a range can be cut without knowing what is in it.
//!
//! A key is read as a number with one digit for each character. The digits of each place are guessed from a page of
//! real keys: ten for a counter, sixteen for a hash, and one for a `/` that never changes. A bad guess costs a few
//! calls that find nothing, and can never lose a key.

use std::collections::BTreeSet;

/// The base-2 logarithm of a share of the key space. With keys of a thousand characters, a share can be too small for
/// an `f64`.
pub type Distance = f64;

/// Places after the one at which a difference has grown this large do not matter.
const PRECISION: f64 = 1e6;
/// A step is taken in units that are at most an eighth of it.
const STEP_PRECISION: Distance = 3.0;

pub struct Ruler {
    places: Vec<Place>,
}

struct Place {
    /// Ascending, and never empty.
    digits: Vec<char>,
    /// How far one step in this place goes.
    unit: Distance,
}

impl Ruler {
    /// A ruler for keys like `key`, learnt from it and its neighbours.
    pub fn around(key: &str, neighbours: &[&str]) -> Self {
        let mut seen: Vec<BTreeSet<char>> = key.chars().map(|c| BTreeSet::from([c])).collect();
        for neighbour in neighbours {
            for (place, character) in seen.iter_mut().zip(neighbour.chars()) {
                place.insert(character);
            }
        }
        // One page of hashes all start alike. What their first places can hold shows further right in the same word.
        let mut further_right = BTreeSet::new();
        for (place, character) in seen.iter_mut().rev().zip(key.chars().rev()) {
            if !character.is_alphanumeric() {
                further_right.clear();
                continue;
            }
            if place.len() > 1 {
                further_right.extend(place.iter().filter(|other| other.is_ascii_alphanumeric()));
            }
            place.extend(&further_right);
            match character {
                '0'..='9' => place.extend('0'..='9'),
                'a'..='z' if further_right.is_empty() => place.extend('a'..='z'),
                'A'..='Z' if further_right.is_empty() => place.extend('A'..='Z'),
                _ => {}
            }
        }
        let mut unit = 0.0;
        let places = seen.into_iter().map(|digits| {
            unit -= (digits.len() as f64).log2();
            let digits = digits.into_iter().collect();
            Place { digits, unit }
        });
        Self {
            places: places.collect(),
        }
    }

    /// The least distance that it can tell.
    pub fn finest(&self) -> Distance {
        self.places.last().map_or(0.0, |place| place.unit)
    }

    /// How far `to` is beyond `from`, if it is. With no `to`, how far the ruler goes on.
    pub fn distance(&self, from: &str, to: Option<&str>) -> Option<Distance> {
        let pairs = self.digits(Some(from)).into_iter().zip(self.digits(to));
        let mut difference = 0.0_f64;
        let mut unit = 0.0;
        for (place, (low, high)) in self.places.iter().zip(pairs) {
            difference = difference * place.digits.len() as f64 + high as f64 - low as f64;
            unit = place.unit;
            if difference.abs() > PRECISION {
                break;
            }
        }
        (difference > 0.0).then(|| difference.log2() + unit)
    }

    /// A short key about that far beyond `from`, if the ruler reaches there.
    pub fn advance(&self, from: &str, distance: Distance) -> Option<String> {
        let is_fine_enough = |place: &Place| place.unit <= distance - STEP_PRECISION;
        let last = self.places.iter().position(is_fine_enough);
        let places = self
            .places
            .get(..=last.or(self.places.len().checked_sub(1))?)?;
        let mut carry = (distance - places.last()?.unit).exp2().round() as usize;
        let mut backwards = Vec::new();
        for (place, digit) in places.iter().zip(self.digits(Some(from))).rev() {
            let sum = digit.checked_add(carry)?;
            backwards.push(*place.digits.get(sum % place.digits.len())?);
            carry = sum / place.digits.len();
        }
        (carry == 0).then(|| backwards.into_iter().rev().collect())
    }

    /// A key that leaves the known digits is rounded to the nearest number that keeps its order among the others.
    fn digits(&self, key: Option<&str>) -> Vec<usize> {
        let mut digits = Vec::with_capacity(self.places.len());
        let mut is_above = key.is_none();
        for (place, character) in self.places.iter().zip(key.unwrap_or_default().chars()) {
            match place.digits.binary_search(&character) {
                Ok(digit) => digits.push(digit),
                Err(next) => {
                    is_above = next == place.digits.len();
                    if !is_above {
                        digits.push(next);
                    }
                    break;
                }
            }
        }
        for place in self.places.iter().skip(digits.len()) {
            digits.push(if is_above { place.digits.len() - 1 } else { 0 });
        }
        digits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_is_measured_as_a_number_and_carries_across_a_slash() {
        let ruler = Ruler::around("07/0999", &["07/0000", "07/0512"]);
        let thousand = ruler.distance("07/0000", Some("07/1000")).unwrap();
        let across = ruler.distance("07/9000", Some("08/1000")).unwrap();
        assert!((across - thousand - 1.0).abs() < 1e-9);
        assert_eq!(ruler.advance("07/9500", thousand).unwrap(), "08/05");
        assert_eq!(ruler.advance("99/9500", thousand), None);
        assert_eq!(ruler.distance("07/1000", Some("07/1000")), None);
    }

    #[test]
    fn the_first_places_of_a_hash_take_the_digits_of_its_later_ones() {
        let ruler = Ruler::around("000f", &["000a", "000b", "000c", "000d", "000e"]);
        assert_eq!(ruler.advance("0000", -1.0).unwrap(), "8");
    }

    #[test]
    fn each_place_has_the_digits_that_were_seen_or_else_those_of_its_kind() {
        let digits = |key, neighbours| -> Vec<String> {
            let places = Ruler::around(key, neighbours).places.into_iter();
            places.map(|it| it.digits.into_iter().collect()).collect()
        };
        let lower: String = ('a'..='z').collect();
        let upper = lower.to_uppercase();
        assert_eq!(digits("aB-7", &[]), [&lower, &upper, "-", "0123456789"]);
        assert_eq!(digits("aB1", &["aB2"]), ["12a", "12B", "0123456789"]);
        assert_eq!(digits("a/1", &["a/2"]), [&lower, "/", "0123456789"]);
        assert_eq!(digits("0a", &["0-"]), ["0123456789a", "-a"]);
    }

    /// On a ruler for a counter as wide as `from`.
    fn steps(from: &str, to: Option<&str>) -> Option<f64> {
        let ruler = Ruler::around(from, &[]);
        let distance = ruler.distance(from, to)?;
        Some((distance - ruler.finest()).exp2().round())
    }

    #[test]
    fn a_distance_is_exact_to_seven_places_however_long_the_keys() {
        assert_eq!(steps("0193", Some("0207")), Some(14.0));
        assert_eq!(steps("0207", Some("0193")), None);
        assert_eq!(steps("90", None), Some(9.0));
        assert_eq!(steps("00000000", Some("10000009")), Some(10_000_009.0));
        assert_eq!(steps("00000000", Some("10000019")), Some(10_000_010.0));
        let zeros = "0".repeat(1000);
        let half = Ruler::around(&zeros, &[]).distance(&zeros, Some("5"));
        assert!((half.unwrap() + 1.0).abs() < 1e-9);
    }

    #[test]
    fn a_key_that_leaves_the_digits_keeps_its_place_among_the_others() {
        assert_eq!(steps("000", Some("3")), Some(300.0));
        assert_eq!(steps("000", Some("3-7")), Some(300.0));
        assert_eq!(steps("000", Some("3x0")), Some(399.0));
        let ruler = Ruler::around("a0", &["e0"]);
        assert_eq!(ruler.digits(Some("c7")), [1, 0]);
    }

    #[test]
    fn a_step_is_taken_in_the_coarsest_place_that_is_an_eighth_of_it_or_less() {
        let ruler = Ruler::around("0000", &[]);
        let step = |keys: f64| ruler.advance("1234", ruler.finest() + keys.log2());
        assert_eq!(step(2.0).unwrap(), "1236");
        assert_eq!(step(79.0).unwrap(), "1313");
        assert_eq!(step(81.0).unwrap(), "131");
        assert_eq!(Ruler::around("", &[]).advance("", -1.0), None);
    }
}
