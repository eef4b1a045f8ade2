//! Converts between a stored type and the model's.
//!
//! While both have the same fields, a macro writes the conversion. When the model's type changes,
//! that stops compiling, and the conversion is then written by hand.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::{Serialize, Serializer};
use thin_vec::ThinVec;
use ustr::Ustr;

use super::homes::Homes;

/// What restoring a part of a file needs to know about the whole.
pub struct Context<'c> {
    pub homes: Homes,
    /// Gives an input's path in the merged build.
    pub rename: &'c (dyn Fn(Ustr) -> Ustr + Sync),
}

impl Context<'_> {
    /// For a file that is not merged with others, and names no routine by its home.
    pub fn unchanged() -> Self {
        Context { homes: Homes::default(), rename: &|path| path }
    }
}

pub trait Stored<Model> {
    fn store(model: &Model) -> Self;
    fn restore(self, context: &Context) -> Model;
}

macro_rules! stored_as_they_are {
    ($($plain:ty),*) => {$(
        impl Stored<$plain> for $plain {
            fn store(model: &$plain) -> Self {
                Clone::clone(model)
            }

            fn restore(self, _: &Context) -> $plain {
                self
            }
        }
    )*};
}

stored_as_they_are!(bool, u8, u16, u32, u64, i64, usize, f64, String, Ustr, Box<str>, Box<[u8]>, BTreeMap<Ustr, u64>);

impl<M, S: Stored<M>> Stored<Option<M>> for Option<S> {
    fn store(model: &Option<M>) -> Self {
        model.as_ref().map(S::store)
    }

    fn restore(self, context: &Context) -> Option<M> {
        self.map(|stored| stored.restore(context))
    }
}

impl<M, S: Stored<M>> Stored<Box<M>> for Box<S> {
    fn store(model: &Box<M>) -> Self {
        Box::new(S::store(model))
    }

    fn restore(self, context: &Context) -> Box<M> {
        Box::new((*self).restore(context))
    }
}

macro_rules! stored_as_lists {
    ($($list:ty),*) => {$(
        impl<M, S: Stored<M>> Stored<$list> for Vec<S> {
            fn store(model: &$list) -> Self {
                model.iter().map(S::store).collect()
            }

            fn restore(self, context: &Context) -> $list {
                self.into_iter().map(|stored| stored.restore(context)).collect()
            }
        }
    )*};
}

stored_as_lists!(Vec<M>, ThinVec<M>, Box<[M]>);

impl<A: Copy, B: Copy> Stored<(A, B)> for (A, B) {
    fn store(model: &(A, B)) -> Self {
        *model
    }

    fn restore(self, _: &Context) -> (A, B) {
        self
    }
}

/// Is written like a list of `S`, but converts one item at a time, so that a long list is never held twice.
pub struct OneByOne<'m, M, S>(&'m [M], PhantomData<S>);

impl<'m, M, S> OneByOne<'m, M, S> {
    pub fn new(items: &'m [M]) -> Self {
        OneByOne(items, PhantomData)
    }
}

impl<M, S: Stored<M> + Serialize> Serialize for OneByOne<'_, M, S> {
    fn serialize<Out: Serializer>(&self, out: Out) -> Result<Out::Ok, Out::Error> {
        out.collect_seq(self.0.iter().map(S::store))
    }
}

/// Declares a stored struct with the same fields as the model's.
macro_rules! stored_struct {
    ($name:ident for $model:path { $($(#[$option:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $($(#[$option])* pub $field: $type,)*
        }

        impl $crate::stored::v1::mirror::Stored<$model> for $name {
            fn store(model: &$model) -> Self {
                $name { $($field: $crate::stored::v1::mirror::Stored::store(&model.$field),)* }
            }

            fn restore(self, context: &$crate::stored::v1::mirror::Context) -> $model {
                type Model = $model;
                Model { $($field: $crate::stored::v1::mirror::Stored::restore(self.$field, context),)* }
            }
        }
    };
}

/// Declares a stored enum with the same variants as the model's, each with its name in the file.
/// A variant may hold one value.
macro_rules! stored_enum {
    ($name:ident for $model:path { $($variant:ident $(($value:ident: $type:ty))? = $text:literal,)* }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $(#[serde(rename = $text)] $variant $(($type))?,)*
        }

        impl $crate::stored::v1::mirror::Stored<$model> for $name {
            fn store(model: &$model) -> Self {
                type Model = $model;
                match model {
                    $(Model::$variant $(($value))? =>
                        $name::$variant $(($crate::stored::v1::mirror::Stored::store($value)))?,)*
                }
            }

            fn restore(self, _context: &$crate::stored::v1::mirror::Context) -> $model {
                type Model = $model;
                match self {
                    $($name::$variant $(($value))? =>
                        Model::$variant $(($crate::stored::v1::mirror::Stored::restore($value, _context)))?,)*
                }
            }
        }
    };
}

pub(in crate::stored) use {stored_enum, stored_struct};
