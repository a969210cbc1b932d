use super::*;
use crate::app::engines::{EngineSettings, MAX_EXPONENT, WantedConvolution};
use crate::fft::{Arithmetic, Size};
use crate::gpu::Capabilities;

const EXPONENT: u32 = 136_279_841;

fn plans_on(device: &Capabilities, request: Request) -> Vec<Plan> {
    let settings = EngineSettings::default();
    let chooser = Chooser::new(&settings, device, &[]);
    plans(&chooser, &chooser.plan_for(&request).unwrap(), &request).collect()
}

fn first_at(fallback_level: usize, device: &Capabilities, exponent: u32) -> Option<Plan> {
    plans_on(device, Request { fallback_level, ..Request::whole_test(exponent) }).into_iter().next()
}

#[test]
fn each_fallback_level_is_safer_until_none_is_left() {
    for has_fp64 in [true, false] {
        let device = &Capabilities { has_fp64, ..Capabilities::H100 };
        let [usual, larger, plain, largest] = [0, 1, 2, 3].map(|level| first_at(level, device, EXPONENT).unwrap());
        let is_safer = |plan: &Plan, other: &Plan| plan.shape.size().is_safer_than(other.shape.size());
        assert!(is_safer(&larger, &usual) && plain.shape.size() == larger.shape.size() && is_safer(&largest, &plain));
        assert!(usual.fused && larger.fused && !plain.fused && plain.ptx == 0);
        assert_eq!(first_at(4, device, EXPONENT), None);
        assert!(first_at(1, device, MAX_EXPONENT).is_some());
    }
}

#[test]
fn a_failure_under_cuda_leads_first_to_the_same_kernels_under_opencl() {
    let plans = plans_on(&Capabilities::H100, Request::whole_test(EXPONENT));
    assert_eq!([plans[0].cuda, plans[1].cuda], [true, false]);
    let same_code = |plan: &Plan| plan.code_version(&Capabilities::H100) == plans[0].code_version(&Capabilities::H100);
    assert!(same_code(&plans[1]) && !same_code(&plans[2]));
}

#[test]
fn where_no_larger_size_suits_other_shapes_are_left() {
    let plans = plans_on(&Capabilities::H100, Request::whole_test(Size::SMALLEST_EXPONENT));
    let [.., plain, other, last] = &plans[..] else { panic!("{plans:?}") };
    assert!(plans.iter().all(|plan| plan.shape.words() == 1 << 10));
    assert!(plain.shape != other.shape && other.shape != last.shape && last.ptx == 0);
    assert_eq!(first_at(1, &Capabilities::H100, Size::SMALLEST_EXPONENT).as_ref(), Some(plain));
}

#[test]
fn the_plain_plan_of_a_radeon_keeps_to_the_standard_group_size() {
    let plans = plans_on(&Capabilities::of_card("radeon7").unwrap(), Request::whole_test(332_192_831));
    assert!(threads(&plans[0]) > 256 && threads(&plans[1]) <= 256);
}

#[test]
fn a_convolution_is_tried_on_a_few_plans_only() {
    let convolution = Some(WantedConvolution { size: Size::with_words(Arithmetic::Fp64, 15 << 19), length: 256 });
    let plans = plans_on(&Capabilities::H100, Request { convolution, ..Request::whole_test(EXPONENT) });
    assert!(plans.len() == MAX_CONVOLVING_PLANS && plans.iter().all(|plan| plan.convolution.is_some()));
}

#[test]
fn a_kernels_own_limit_of_threads_is_followed_and_then_kept() {
    let card = Card::stand_in(Capabilities::H100);
    let request = Request::whole_test(EXPONENT);
    let first = EngineSpec::for_all_steps(&card.chooser().plan_for(&request).unwrap(), EXPONENT);
    let mut tried = 0;
    let (plan, ()) = first_that_works(&card, &first, &request, |spec| {
        let needed = threads(&spec.plan);
        tried += 1;
        anyhow::ensure!(needed <= 96, ThreadLimit { kernel: "rows", needed, allowed: 96 });
        Ok(())
    })
    .unwrap();
    assert!(tried == 2 && plan.fused && plan.shape.size() == first.plan.shape.size());
    assert_eq!(card.chooser().plan_for(&request), Some(plan));
}

fn threads(plan: &Plan) -> u32 {
    plan.rows.group_size().max(plan.columns.group_size())
}
