use super::*;
use crate::engine::Memory;

const WAVEFRONT: u32 = 147_704_849;

fn pairing(room: u64) -> Planner {
    Planner::new(Memory { available: 0, per_reg: 1, per_prepared: 1 }, None, Vec::new(), None).with_room_for(room)
}

fn chosen(request: Pm1Request, room: u64) -> Bounds {
    Model::new(WAVEFRONT, &request, &pairing(room)).choose(None, None)
}

fn factored(bits: f64, tests_saved: f64) -> Pm1Request {
    Pm1Request { factored_bits: Some(bits), tests_saved, ..Pm1Request::default() }
}

#[test]
fn the_chance_is_the_one_that_gimps_quotes() {
    let chance =
        Model::new(WAVEFRONT, &factored(77.0, 1.0), &pairing(0)).chance(Bounds { b1: 900_000, b2: 34_000_000 });
    assert!((0.040..0.042).contains(&chance), "{chance}");
}

#[test]
fn chosen_bounds_beat_their_neighbours() {
    let request = factored(77.0, 1.3);
    let planner = pairing(1100);
    let (model, best) = (Model::new(WAVEFRONT, &request, &planner), chosen(request, 1100));
    assert!((400_000..1_500_000).contains(&best.b1) && (15..60).contains(&(best.b2 / best.b1)), "{best:?}");
    let Bounds { b1, b2 } = best;
    for (b1, b2) in [(b1 * 3 / 2, b2), (b1 * 2 / 3, b2), (b1, b2 * 3 / 2), (b1, b2 * 2 / 3)] {
        assert!(model.saving(Bounds { b1, b2 }) < model.saving(best));
    }
}

#[test]
fn bounds_follow_the_benefit_the_depth_and_the_memory() {
    let usual = chosen(factored(77.0, 1.0), 1100);
    assert!(chosen(factored(77.0, 2.0), 1100).b1 > usual.b1);
    assert!(chosen(factored(82.0, 1.0), 1100).b1 < usual.b1);
    assert!(chosen(factored(77.0, 1.0), 10).b2 < usual.b2);
    let no_room = chosen(factored(77.0, 1.0), 0);
    assert_eq!(no_room.b2, no_room.b1);
    assert!(chosen(factored(99.0, 0.0), 1100).b1 > 50_000, "hopeless work still has bounds worth reporting");
}

#[test]
fn given_and_saved_bounds_are_honoured() {
    let choose = |b1, b2, b2_ratio, saved_b1| {
        let request = Pm1Request { b1, b2, ..Pm1Request::default() };
        let bounds = Model::new(WAVEFRONT, &request, &pairing(1100)).choose(b2_ratio, saved_b1);
        (bounds.b1, bounds.b2)
    };
    assert_eq!(choose(Some(1000), Some(7777), Some(2.0), None), (1000, 7777));
    assert_eq!(choose(Some(1000), Some(1), None, None), (1000, 1000));
    assert_eq!(choose(Some(1000), None, None, None), (1000, 30_000));
    assert_eq!(choose(Some(1000), None, Some(2.5), None), (1000, 2500));
    assert_eq!(choose(None, Some(5000), None, None), (5000, 5000));
    assert_eq!(choose(Some(1000), Some(1000), None, Some(400)), (1000, 1000));
    let best = choose(None, None, None, None);
    assert_eq!(choose(None, None, None, Some(1000)), best, "a saved B1 that is far too low is raised");
    assert_eq!(choose(None, None, None, Some(best.0 * 2 / 3)).0, best.0 * 2 / 3);
    assert_eq!(choose(Some(1000), Some(2000), None, Some(4000)), (4000, 4000));
}

#[test]
fn a_b2_of_zero_is_chosen_and_always_gives_a_stage_2() {
    let zero = |b1, bits| Pm1Request { b1, b2: Some(0), ..factored(bits, 2.0) };
    let best = chosen(zero(Some(300_000), 77.0), 1100);
    assert!(best.b1 == 300_000 && best.b2 > 60 * best.b1, "{best:?}");
    assert_eq!(chosen(zero(Some(300_000), 200.0), 1100).b2, 9_000_000, "no stage 2 pays at this depth");
    assert!(chosen(Pm1Request { b2_start: Some(1 << 30), ..zero(Some(1000), 200.0) }, 1100).b2 > 1 << 30);
    let open = chosen(zero(None, 200.0), 1100);
    assert_eq!(open.b2, 30 * open.b1);

    let (request, planner) = (zero(Some(1000), 200.0), pairing(1100));
    let model = Model::new(WAVEFRONT, &request, &planner);
    assert_eq!(model.choose(Some(7.0), None), Bounds { b1: 1000, b2: 7000 });
    assert_eq!(model.choose(None, Some(50_000)), Bounds { b1: 50_000, b2: 1_500_000 });
}
